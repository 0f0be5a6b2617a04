"""The devices of installed runtimes, and the names that `--device` knows them by."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from clscope.errors import ClscopeError
from clscope.settings import PropertyValue
from clscope.toolchain.tools import scratch_folder
from clscope.vendors import loader
from clscope.vendors.asking import ask
from clscope.vendors.installed import Runtime, installed_runtimes

_TIMEOUT_SECONDS = 60
_FAMILIES = {
    "portable computing language": "pocl",
    "fpga": "fpga",
    "intel": "intel",
    "nvidia": "nvidia",
    "amd": "amd",
}
"""A short name for each platform whose name holds these words. Others go by their first word."""


@dataclass(frozen=True)
class InstalledDevice:
    name: str
    """Short, and unique on this machine: "pocl", "intel", "nvidia:1"."""
    family: str
    runtime: Runtime
    platform_index: int
    """Among the platforms of its runtime."""
    index: int
    """Among the devices of its platform."""
    platform: str
    model: str
    vendor: str
    kind: str
    """"cpu", "gpu", "accelerator", "custom" or "other"."""
    version: str
    driver: str
    compute_units: int
    memory: int
    properties: dict[str, PropertyValue] = field(default_factory=dict, compare=False, repr=False)
    """Its other answers, by the names of their queries. `--imitate` needs them."""

    @property
    def pyopencl_choice(self) -> str:
        """The value of $PYOPENCL_CTX that picks it, where only its runtime is offered."""
        return f"{self.platform_index}:{self.index}"


@dataclass(frozen=True)
class Survey:
    devices: tuple[InstalledDevice, ...]
    unusable: tuple[tuple[Runtime, str], ...]
    """Each runtime that offers no device, and why."""


def survey() -> Survey:
    """Asks each installed runtime for its devices, in a process of its own."""
    runtimes = installed_runtimes()
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(_describe, runtimes))
    devices: dict[tuple[str, str, int, int], InstalledDevice] = {}
    unusable = []
    for runtime, answer in zip(runtimes, answers, strict=True):
        if isinstance(answer, str):
            unusable.append((runtime, answer))
            continue
        for facts in answer:
            family = family_of(facts["platform"])
            # One library may go by several names, which only the dynamic linker can resolve.
            key = facts.pop("file"), facts["platform"], facts["platform_index"], facts["index"]
            devices.setdefault(key, InstalledDevice(family, family, runtime, **facts))
    return Survey(tuple(_numbered(list(devices.values()))), tuple(unusable))


def _describe(runtime: Runtime) -> list[dict[str, Any]] | str:
    """The fields of each of the runtime's devices, or the reason why it has none."""
    try:
        with scratch_folder() as folder:
            found = ask("describe", {"library": runtime.library}, folder, seconds=_TIMEOUT_SECONDS)
    except ClscopeError as error:
        return error.message
    return list(found) or "it has no device on this machine"


def family_of(platform: str) -> str:
    known = (name for words, name in _FAMILIES.items() if words in platform.lower())
    return next(known, None) or next(iter(re.findall(r"\w+", platform.lower())), "device")


def _numbered(devices: list[InstalledDevice]) -> Iterator[InstalledDevice]:
    """Adds ":0", ":1" and so on to the names of devices that share a family."""
    total, seen = Counter(device.family for device in devices), Counter[str]()
    for device in devices:
        family = device.family
        yield replace(device, name=f"{family}:{seen[family]}") if total[family] > 1 else device
        seen[family] += 1


class _Described(Protocol):
    """A device that is installed, or one that was saved."""

    @property
    def name(self) -> str: ...
    @property
    def family(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def platform(self) -> str: ...
    @property
    def model(self) -> str: ...


D = TypeVar("D", bound=_Described)


def matching(name: str, devices: Sequence[D]) -> list[D]:
    """Those with this name, family, number or kind, or with this text in their description."""
    wanted = name.strip().casefold()
    for number, device in enumerate(devices):
        if wanted in (device.name, device.family, str(number)):
            return [device]
    matches = [device for device in devices if wanted == device.kind]
    if wanted and not matches and not wanted.isdigit():
        matches = [d for d in devices if wanted in f"{d.platform} {d.model}".casefold()]
    return matches


def find(name: str, among: Survey | None = None) -> InstalledDevice:
    """The one installed device that the name matches."""
    found = among or survey()
    devices, wanted = found.devices, name.strip().casefold()
    matches = matching(name, devices)
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(device.name for device in matches or devices)
    if matches:
        raise ClscopeError(f"several devices match {name!r}", f"name one of them: {names}")
    for runtime, reason in found.unusable:
        if wanted and wanted in os.path.basename(runtime.library).casefold():
            raise ClscopeError(f"cannot use {runtime.library}, from {runtime.origin}: {reason}")
    if not devices:
        hint = "install your vendor's runtime, or PoCL (Debian: pocl-opencl-icd)"
        raise ClscopeError(f"there is no device {name!r}: no OpenCL runtime works here", hint)
    raise ClscopeError(f"there is no device {name!r}", f"`clscope devices` lists: {names}")


@contextlib.contextmanager
def offering_only(device: InstalledDevice) -> Iterator[dict[str, str]]:
    """An environment in which any ICD loader offers this device's runtime and no other."""
    with scratch_folder() as folder:
        loader.register(device.runtime.library, folder)
        yield loader.environment(folder, os.environ) | {"PYOPENCL_CTX": device.pyopencl_choice}
