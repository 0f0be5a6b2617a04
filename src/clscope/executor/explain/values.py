"""Findings of the check `values`: conversions, images and printf."""

import math
from dataclasses import replace

from clscope.compiler.builtins import conversion_limits, image_rules
from clscope.compiler.builtins.image_rules import SamplerBits
from clscope.compiler.builtins.pixels import CHANNEL_TYPES
from clscope.compiler.builtins.types import BITS, integer_range
from clscope.compiler.tables import Hazard
from clscope.executor.explain import operands
from clscope.executor.explain.context import LaunchContext
from clscope.native.events import Event
from clscope.results.findings import Finding


def is_decisive(context: LaunchContext, event: Event) -> bool:
    """Whether a conversion's result decides an address or a branch, with no bounds put on it."""
    hazard = operands.hazard_of(context, event)
    decides = context.site(event.other_site).use in ("address", "branch")
    return hazard.kind == "conversion" and decides and not hazard.is_range_tested


def conversion(context: LaunchContext, event: Event) -> Finding:
    hazard = operands.hazard_of(context, event)
    (value,), (shown,) = operands.values_of(hazard, event), operands.texts_of(hazard, event)
    least, greatest = integer_range(hazard.result)
    on_gpu, on_x86 = _saturated(hazard, value), _on_x86(hazard, value)
    notes = [f"a GPU that saturates gives {on_gpu}, and x86 gives {on_x86}"]
    if on_gpu == on_x86:
        notes = [f"a GPU that saturates and x86 both give {on_gpu}, but a compiler need not"]
    if hazard.is_range_tested:
        notes.append("the kernel limits or tests the result, but by then the devices may differ")
    function = hazard.name or f"convert_{hazard.result}"
    head, rounds, mode = function.partition("_rt")
    found = context.finding(
        event,
        "conversion-overflow",
        f"a {hazard.operands[0]} is converted to {hazard.result}, which cannot hold it",
        label=f"{operands.in_lane(hazard, event)}{shown} is outside {least} to {greatest}",
        notes=tuple(notes),
        help=f"use {head}_sat{rounds}{mode}, or limit the value before it is converted",
        details={"value": shown, "gpu": on_gpu, "x86": on_x86},
    )
    severity = "error" if is_decisive(context, event) else "warning"
    return operands.with_use(context, event, replace(found, severity=severity))


def _saturated(hazard: Hazard, value: float) -> int:
    least, greatest = integer_range(hazard.result)
    return 0 if math.isnan(value) else least if value < 0 else greatest


def _on_x86(hazard: Hazard, value: float) -> int:
    """What `cvttss2si` gives, cut to the type. Types that an int cannot hold take its long form."""
    least, _ = integer_range(hazard.result)
    low, high = integer_range("long" if hazard.result in ("uint", "long", "ulong") else "int")
    whole = conversion_limits.rounded(hazard.name, value) if math.isfinite(value) else low
    whole = whole if low <= whole <= high else low
    return (whole - least) % (1 << BITS[hazard.result]) + least


def image(context: LaunchContext, event: Event) -> Finding:
    hazard, values = operands.hazard_of(context, event), event.values.operands
    number, type, sampler = values.first, values.second, values.third
    name, title = hazard.name, context.title(number)
    suffixes = image_rules.suffixes_for(type) if type in CHANNEL_TYPES else ("f",)
    if type in CHANNEL_TYPES and image_rules.suffix_of(name) in suffixes:
        cause, message, help = _sampler_mistake(hazard, sampler)
    else:
        channels = f"CL_{CHANNEL_TYPES.get(type, hex(type))}"
        cause, message = "channel-type", f"{name} is used on {title}, an image of {channels}"
        fitting = f"{name.partition('_')[0]}_image{suffixes[0]}"
        help = f"use {fitting}, or create the image with another channel type"
    return context.finding(
        event,
        "image-mismatch",
        message,
        label="the result is undefined, and differs between devices",
        object=context.memory_object(number),
        help=help,
        details={"cause": cause},
    )


def _sampler_mistake(hazard: Hazard, sampler: int) -> tuple[str, str, str]:
    """Its cause, its message and its help."""
    name, addressing = hazard.name, sampler & SamplerBits.ADDRESSING
    mirrors = addressing == SamplerBits.ADDRESS_MIRRORED_REPEAT
    mode = "CLK_ADDRESS_MIRRORED_REPEAT" if mirrors else "CLK_ADDRESS_REPEAT"
    repeats = addressing >= SamplerBits.ADDRESS_REPEAT
    is_linear = bool(sampler & SamplerBits.FILTER_LINEAR)
    if is_linear and image_rules.suffix_of(name) in ("i", "ui"):
        message = f"{name} gets a sampler with CLK_FILTER_LINEAR, but integers are not filtered"
        return "filter", message, "use CLK_FILTER_NEAREST, or a normalised image and read_imagef"
    if hazard.operands[0] != "int":
        message = f"{name} gets a sampler with {mode}, but without normalised coordinates"
        return "addressing", message, "use CLK_NORMALIZED_COORDS_TRUE, or a clamping mode"
    settings = {
        "CLK_NORMALIZED_COORDS_TRUE": sampler & SamplerBits.NORMALIZED,
        mode: repeats,
        "CLK_FILTER_LINEAR": is_linear,
    }
    wrong = " and ".join(setting for setting, is_set in settings.items() if is_set)
    return (
        "coordinates",
        f"{name} gets integer coordinates, and a sampler with {wrong}",
        "pass float coordinates, or use an unnormalised, nearest sampler that does not repeat",
    )


def printf(context: LaunchContext, event: Event) -> Finding:
    mismatch = context.site(event.site).mismatch
    assert mismatch
    return context.finding(
        event,
        "printf-format",
        mismatch.message,
        label="other devices print garbage here, or nothing",
        help=mismatch.help,
        details={"cause": mismatch.cause},
    )
