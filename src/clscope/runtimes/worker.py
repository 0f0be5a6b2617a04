"""The process that loads a runtime. `python -m clscope.runtimes.worker FOLDER` reads the request
there, and writes the answer beside it: runtimes print to the standard streams as they please.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from clscope.errors import ClscopeError
from clscope.runtimes import icd

_PLATFORM_NAME = 0x0902
_DEVICE_TYPE, _COMPUTE_UNITS, _GLOBAL_MEMORY = 0x1000, 0x1002, 0x101F
_DEVICE_NAME, _DEVICE_VENDOR, _DRIVER_VERSION, _DEVICE_VERSION = 0x102B, 0x102C, 0x102D, 0x102F
_TYPES = {2: "cpu", 4: "gpu", 8: "accelerator", 16: "custom"}


def _describe(folder: Path, library: str) -> list[dict[str, Any]]:
    described = []
    for platform_index, platform in enumerate(icd.platforms(library)):
        for index, device in enumerate(icd.devices(platform)):
            bits = icd.number("clGetDeviceInfo", device, _DEVICE_TYPE)
            described.append(
                {
                    "platform_index": platform_index,
                    "index": index,
                    "platform": icd.text("clGetPlatformInfo", platform, _PLATFORM_NAME),
                    "model": icd.text("clGetDeviceInfo", device, _DEVICE_NAME),
                    "vendor": icd.text("clGetDeviceInfo", device, _DEVICE_VENDOR),
                    "kind": next((name for bit, name in _TYPES.items() if bits & bit), "other"),
                    "version": icd.text("clGetDeviceInfo", device, _DEVICE_VERSION),
                    "driver": icd.text("clGetDeviceInfo", device, _DRIVER_VERSION),
                    "compute_units": icd.number("clGetDeviceInfo", device, _COMPUTE_UNITS),
                    "memory": icd.number("clGetDeviceInfo", device, _GLOBAL_MEMORY),
                }
            )
    return described


_TASKS: dict[str, Callable[..., Any]] = {"describe": _describe}


def _main(folder: Path) -> None:
    task, arguments = json.loads((folder / "request").read_text())
    try:
        answer = {"result": _TASKS[task](folder, **arguments)}
    except ClscopeError as error:
        answer = {"error": error.message}
    (folder / "answer").write_text(json.dumps(answer))
    os._exit(0)  # Some runtimes hang or crash in their destructors.


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
