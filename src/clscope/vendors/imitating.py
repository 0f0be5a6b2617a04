"""Turns the value of `--imitate` or `--device` into what each device process is sent."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from clscope.errors import ClscopeError
from clscope.settings import OWN_DEVICE, Imitation, Property, PropertyValue, RealDevice
from clscope.spelling import did_you_mean
from clscope.vendors.presets import PRESETS, Preset, preset_name
from clscope.vendors.queries import QUERIES

if TYPE_CHECKING:
    from clscope.vendors.devices import InstalledDevice
    from clscope.vendors.saved import SavedDevice

_GPU_FAMILIES = {
    "nvidia": "nvidia",
    "amd": "amd",
    "intel": "intel-gpu",
    "apple": "apple",
    "arm": "mobile",
    "qualcomm": "mobile",
}
"""The preset that supplies what a saved GPU does not say, by the family of its platform."""
_WIDTH_QUERIES = (
    "DEVICE_WARP_SIZE_NV",
    "DEVICE_WAVEFRONT_WIDTH_AMD",
    "DEVICE_SUB_GROUP_SIZES_INTEL",
    "DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE",
)
"""OpenCL has no query for the width of a device's sub-groups. These hint at it, the best first."""
_WIDTHS = (16, 32, 8, 64, 4, 128, 2, 1)
"""Those that clscope can run, in the order in which it takes one from a device with several."""


def imitation(text: str) -> Imitation:
    """`text` is a preset, a file of saved devices, or such a file with ":DEVICE" after it."""
    if name := preset_name(text):
        return _described(name, PRESETS[name])
    path, choice = file_and_choice(text)
    from clscope.vendors import saved

    device = saved.load(path, choice)
    name = os.path.abspath(path) + ("" if choice is None else f":{choice}")
    return _from_saved(name, device)


def real_device(name: str) -> RealDevice | None:
    """The installed device that `--device` names; None for clscope's own."""
    if name.strip().casefold() == OWN_DEVICE:
        return None
    from clscope.vendors import devices

    found = devices.find(name)
    imitated = imitation_of(found)
    if "cl_khr_int64_base_atomics" not in imitated.names("DEVICE_EXTENSIONS"):
        raise ClscopeError(
            f"{found.name} does not have cl_khr_int64_base_atomics, which the checks need",
            "save it with `clscope devices --json`, and check on the CPU with `--imitate`",
        )
    place = found.runtime.library, found.platform_index, found.index
    saved = json.dumps(_document(found), indent=2)
    return RealDevice(found.name, found.model, *place, replace(imitated, is_real=True), saved)


def imitation_of(device: "InstalledDevice") -> Imitation:
    """Where the run is repeated without the device, as in gdb, its family stands for it."""
    from clscope.vendors import saved

    described = saved.device_from(_document(device)["devices"][0], device.name)
    return replace(_from_saved(device.name, described), name=_family(described))


def _document(device: "InstalledDevice") -> dict[str, Any]:
    from clscope.vendors import devices, saved

    return saved.to_document(devices.Survey((device,), ()))


def _family(device: "SavedDevice") -> str:
    return _GPU_FAMILIES.get(device.family, "gpu") if device.kind == "gpu" else "cpu"


def file_and_choice(text: str) -> tuple[str, str | None]:
    """Both a path and a device's name may have colons, so the longest path that exists wins."""
    for end in reversed([colon.start() for colon in re.finditer(":|$", text)]):
        if os.path.exists(text[:end]):
            return text[:end], text[end + 1 :].strip() or None
    raise ClscopeError(
        f"`{text}` is neither a device that clscope knows nor a file",
        did_you_mean(os.path.basename(text).lower(), PRESETS)
        or f"give one of {', '.join(PRESETS)}, or a file that `clscope devices --json` saved",
    )


def _from_saved(name: str, device: "SavedDevice") -> Imitation:
    if device.kind in ("custom", "other"):
        raise ClscopeError(
            f"{name} is a device of the kind `{device.kind}`",
            "clscope can imitate a cpu, a gpu or an accelerator",
        )
    family = _family(device)
    preset, values = PRESETS[family], device.values
    widths = (f"sub-group-size={width}" for width in _sub_group_widths(values))
    preset = preset._replace(limits=f"{preset.limits},{next(widths, '')}")
    if device.is_complete:
        return _described(name, preset._replace(properties=values))
    version = {"PLATFORM_VERSION": values["DEVICE_VERSION"]} if "DEVICE_VERSION" in values else {}
    described = _described(name, preset._replace(properties=preset.properties | version | values))
    return replace(
        described,
        caveat=f"the file has no `properties`, so its extensions and most limits are those of"
        f" `{family}`; save it again with this clscope",
    )


def _sub_group_widths(values: Mapping[str, PropertyValue]) -> list[int]:
    answers = (values.get(query, ()) for query in _WIDTH_QUERIES)
    offers = (answer if isinstance(answer, tuple) else (answer,) for answer in answers)
    return [width for offered in offers for width in _WIDTHS if width in offered]


def _described(name: str, preset: Preset) -> Imitation:
    properties = {
        key: Property(QUERIES[key].code, QUERIES[key].type, value, QUERIES[key].extension)
        for key, value in preset.properties.items()
    }
    return Imitation(name, properties, preset.limits, preset.macros)
