"""Gathers what an analysis page shows of the variables, the source and its assembly."""

import base64
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from clscope.compiler.frontend.options import quoted
from clscope.errors import ClscopeError
from clscope.files import is_spirv, read_text
from clscope.sessions.data import encoding
from clscope.sessions.data.datatypes import Bytes, DataType
from clscope.sessions.outputs import saving
from clscope.sessions.plan import shapes
from clscope.sessions.plan.binding import BoundMemory
from clscope.sessions.plan.planning import Plan, Trial
from clscope.toolchain.tools import scratch_folder
from clscope.tools.analyze.results import Analysis, Assembly, PageContent, Preview, VariablePreview
from clscope.tools.listing import cpu
from clscope.tools.listing.model import ListingPart, Row
from clscope.tools.listing.vendor import VendorProgram
from clscope.vendors.devices import InstalledDevice
from clscope.views import units

_HEAD_ELEMENTS, _BINS, _PICTURE_SIDE, _LONGEST_TEXT = 8, 40, 256, 160
_CHUNK = 1 << 20
_MOST_LISTED_KERNELS, _MOST_ROWS, _MOST_SESSION_LINES = 8, 20_000, 2000


def gather(
    plan: Plan,
    analysis: Analysis,
    outputs: Mapping[int, dict[str, str]],
    devices: Sequence[InstalledDevice | None],
) -> PageContent:
    """Each configuration is shown by one trial: its fastest valid one on the first device."""
    ranked = [index for verdict in analysis.verdicts for index in verdict.contenders]
    # Both lists are reversed so that, of the trials of one configuration, the first is kept.
    shown: dict[str, Trial] = {trial.configuration.name: trial for trial in plan.trials[::-1]}
    shown |= {plan.trials[n].configuration.name: plan.trials[n] for n in ranked[::-1]}
    trials = sorted(shown.values(), key=lambda trial: trial.index)
    sources = {name: text for t in trials for name, text in t.built.program.sources.items()}
    main = os.path.abspath(plan.session.source)
    lines = read_text(plan.session.path).split("\n")
    return PageContent(
        session_text="\n".join(line[:400] for line in lines[:_MOST_SESSION_LINES]),
        variables=tuple(v for t in trials for v in _variables(plan, t, outputs.get(t.index))),
        sources=dict(sorted(sources.items(), key=lambda item: item[0] != main)),
        assemblies=tuple(_assemblies(plan, trials, devices)),
    )


def _variables(
    plan: Plan, trial: Trial, outputs: dict[str, str] | None
) -> Iterator[VariablePreview]:
    for name, bound in trial.memory.items():
        block = bound.block
        kind = (
            "image of {} {}".format(*bound.image_format) if bound.image_format else bound.type.name
        )
        shape = shapes.shown(bound.shape[::-1] if bound.image_format else bound.shape)
        facts = [f"{shape} {kind}", units.size(block.size)]
        if block.access != "read-write":
            facts.append(block.access)
        if block.parent:
            facts.append(f"at byte {block.offset} of {block.parent}")
        is_uninitialized = trial.root_of(name)[0].runs == ()
        yield VariablePreview(
            trial.label,
            name,
            ", ".join(facts),
            None if is_uninitialized else _preview(bound, plan.data(trial, name)),
            _preview(bound, plan.data(trial, name, outputs))
            if outputs and bound.is_output
            else None,
        )
    for name, (type, data) in trial.values.items():
        text = _text(np.frombuffer(data, np.uint8), type)
        yield VariablePreview(trial.label, name, type.name, Preview((text,)), is_value=True)


def _text(data: Bytes, type: DataType) -> str:
    def spelt(value: object) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {spelt(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return f"({', '.join(map(spelt, value))})"
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    text = spelt(encoding.decoded(data, type)) if len(data) >= type.size else ""
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "\N{HORIZONTAL ELLIPSIS}"


def _preview(bound: BoundMemory, data: Bytes) -> Preview:
    type = bound.type
    count = min(len(data) // type.size, _HEAD_ELEMENTS if type.width == 1 else _HEAD_ELEMENTS // 2)
    head = tuple(_text(data[n * type.size :], type) for n in range(count))
    if len(data) // type.size > count:
        head += ("\N{HORIZONTAL ELLIPSIS}",)
    if type.scalar is None or not count:
        return Preview(head)
    values = saving.as_array(bound, data)
    finite = values[np.isfinite(values)]
    facts = {"not finite": f"{values.size - finite.size:,}"} if finite.size < values.size else {}
    histogram: tuple[int, ...] = ()
    bounds = ("", "")
    if finite.size:
        low, high = float(finite.min()), float(finite.max())
        bounds = (f"{low:.6g}", f"{high:.6g}")
        with np.errstate(all="ignore"):
            mean = f"{finite.mean(dtype=np.float64):.6g}"
            facts = {"min": bounds[0], "mean": mean, "max": bounds[1], **facts}
            if low < high:
                # Each bin spans the same number of integers, or even data would look jagged.
                per_bin = -(-(high - low + 1) // _BINS) if values.dtype.kind != "f" else 0
                bins = int(-(-(high - low + 1) // per_bin)) if per_bin else _BINS
                step = per_bin or high / _BINS - low / _BINS
                counts = np.zeros(bins, np.intp)
                for part in np.array_split(finite, finite.size // _CHUNK + 1):
                    places = np.nan_to_num((part.astype(np.float64) - low) / step).clip(0, bins - 1)
                    counts += np.bincount(places.astype(np.intp), minlength=bins)
                histogram = tuple(counts.tolist())
    picture = ""
    if saving.can_be_pictured(bound):
        png = saving.picture(bound, data, _PICTURE_SIDE)
        picture = "data:image/png;base64," + base64.b64encode(png).decode()
    return Preview(head, facts, histogram, bounds, picture)


def _assemblies(
    plan: Plan, trials: list[Trial], devices: Sequence[InstalledDevice | None]
) -> Iterator[Assembly]:
    # Each build of each kernel, with the first trial that launches it.
    kernels = {(t.task.build, step.kernel): t for t in trials[::-1] for step in t.task.steps[::-1]}
    for (_, kernel), trial in list(kernels.items())[::-1][:_MOST_LISTED_KERNELS]:
        defines = "".join(f" {name}={value}" for name, value in trial.defines.items())
        for device in dict.fromkeys([*devices, None]):
            title = f"{kernel}{defines} on {device.name if device else 'clscope'}"
            try:
                code = _listing(plan, trial, kernel, device).assembly
            except ClscopeError as error:
                yield Assembly(kernel, title, (), error.message)
                continue
            rows = tuple(map(_assembly_row, code.rows[:_MOST_ROWS])) if code else ()
            yield Assembly(kernel, title, rows, "" if rows else "this runtime gives no listing")


def _assembly_row(row: Row) -> tuple[str, str, int]:
    address = "" if row.address is None else f"{row.address:#7x}:  "
    text = f"{address}{row.text}" + (f"  # {row.note}" if row.note else "")
    return (text, row.stack[0].file, row.stack[0].line) if row.stack else (text, "", 0)


def _listing(plan: Plan, trial: Trial, kernel: str, device: InstalledDevice | None) -> ListingPart:
    built, build = trial.built, trial.task.build
    if device is None:
        return cpu.kernel_listing(built.program, kernel, cpu.Form()).parts[0]
    if build.is_binary:
        raise ClscopeError("only clscope's device can run this program")
    if is_spirv(built.source):
        raise ClscopeError("a vendor's code is listed only for a program that has a source")
    options = " ".join([build.options, *(f"-I {quoted(path)}" for path in build.include_paths)])
    path = Path(os.path.abspath(plan.session.source))
    with scratch_folder() as folder:
        vendor = VendorProgram(
            device, path, built.source, options, folder, sizes=None, debug_info=True
        )
        return vendor.part(kernel, built.program)
