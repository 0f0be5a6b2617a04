"""Builds a program on an installed runtime."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from clscope.compiler.frontend.clang import BuildError
from clscope.errors import ClscopeError
from clscope.native import constants as cl
from clscope.vendors.asking import ask
from clscope.vendors.devices import InstalledDevice


@dataclass(frozen=True)
class VendorBuild:
    binary: bytes
    log: str
    memory: dict[str, tuple[int, int]]
    """For each kernel, its bytes of local and of private memory as the runtime counts them."""


def build_on(
    device: InstalledDevice,
    source: bytes,
    options: str,
    folder: Path,
    variables: Mapping[str, str] | None = None,
    directory: str | None = None,
) -> VendorBuild:
    """`folder` is an empty scratch folder. Relative paths in the options start at `directory`."""
    (folder / "source").write_bytes(source)
    request = {
        "library": device.runtime.library,
        "platform": device.platform_index,
        "index": device.index,
        "options": options,
    }
    try:
        answer = ask("build", request, folder, variables=variables, directory=directory)
    except ClscopeError as error:
        raise ClscopeError(f"cannot build on {device.name}: {error.message}") from None
    status, log = answer["status"], answer["log"]
    if status == cl.BUILD_PROGRAM_FAILURE:
        raise BuildError(log or f"error: {device.name} cannot build it, and does not say why")
    if status:
        what = (
            "refuses the options" if status == cl.INVALID_BUILD_OPTIONS else f"gave error {status}"
        )
        raise ClscopeError(f"{device.name} {what}: {log or options}")
    memory = {name: (local, private) for name, (local, private) in answer["kernels"].items()}
    return VendorBuild((folder / "binary").read_bytes(), log, memory)
