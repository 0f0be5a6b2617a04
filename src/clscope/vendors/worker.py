"""The process that loads a runtime. `python -m clscope.vendors.worker FOLDER` reads the request
there, and writes the answer beside it: runtimes print to the standard streams as they please.
"""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_void_p
from pathlib import Path
from typing import Any

from clscope.errors import ClscopeError
from clscope.native import constants as cl
from clscope.vendors import icd, llvm
from clscope.vendors.queries import DEVICE_TYPES, OWN_KEYS, QUERIES, decode


def _describe(folder: Path, library: str) -> list[dict[str, Any]]:
    return [
        {"file": icd.file_of(platform), "platform_index": platform_index, "index": index}
        | _facts(platform, device)
        for platform_index, platform in enumerate(icd.platforms(library))
        for index, device in enumerate(icd.devices(platform))
    ]


def _facts(platform: c_void_p, device: c_void_p) -> dict[str, Any]:
    extensions = icd.text("clGetDeviceInfo", device, cl.DEVICE_EXTENSIONS).split()
    values = {}
    for name, query in QUERIES.items():
        if query.extension and query.extension not in extensions:
            continue
        if name.startswith("PLATFORM_"):
            answer = icd.query("clGetPlatformInfo", platform, query.code)
        else:
            answer = icd.query("clGetDeviceInfo", device, query.code)
        if answer or name in OWN_KEYS.values():  # An older device does not know every query.
            values[name] = decode(query.type, answer)
    values.pop("DEVICE_TYPE", None)
    bits = icd.number("clGetDeviceInfo", device, cl.DEVICE_TYPE)
    facts: dict[str, Any] = {key: values.pop(name) for key, name in OWN_KEYS.items()}
    return facts | {
        "kind": next((name for name, bit in DEVICE_TYPES.items() if bits & bit), "other"),
        "properties": {f"CL_{name}": value for name, value in values.items()},
    }


def _build(folder: Path, library: str, platform: int, index: int, options: str) -> dict[str, Any]:
    """Builds the file `source`, and writes the file `binary`."""
    device = icd.devices(icd.platforms(library)[platform])[index]
    context = icd.create("clCreateContext", device, None, 1, byref(device), None, None)
    source = c_char_p((folder / "source").read_bytes())
    program = icd.create("clCreateProgramWithSource", device, context, 1, byref(source), None)
    status = icd.call("clBuildProgram", program, 1, byref(device), os.fsencode(options), None, None)
    log = icd.text("clGetProgramBuildInfo", program, device, cl.PROGRAM_BUILD_LOG)
    if status:
        return {"status": status, "log": log, "kernels": {}}
    binary = ctypes.create_string_buffer(
        icd.number("clGetProgramInfo", program, cl.PROGRAM_BINARY_SIZES)
    )
    address = c_void_p(ctypes.addressof(binary))
    icd.call(
        "clGetProgramInfo",
        program,
        cl.PROGRAM_BINARIES,
        ctypes.sizeof(address),
        byref(address),
        None,
    )
    (folder / "binary").write_bytes(binary.raw)
    kernels = {}
    for name in filter(
        None, icd.text("clGetProgramInfo", program, cl.PROGRAM_KERNEL_NAMES).split(";")
    ):
        kernel = icd.create("clCreateKernel", device, program, name.encode())
        kernels[name] = [
            icd.number("clGetKernelWorkGroupInfo", kernel, device, query)
            for query in (cl.KERNEL_LOCAL_MEM_SIZE, cl.KERNEL_PRIVATE_MEM_SIZE)
        ]
    return {"status": 0, "log": log, "kernels": kernels}


def _regenerate(folder: Path, library: str, bitcode: str, donor: str, receiver: str) -> str:
    """Generates PoCL's code again, with a line table: see `pocl`. Gives the object's path."""
    module = llvm.LlvmModule(library, Path(bitcode).read_bytes())
    module.move_subprogram(donor, receiver)
    module.write_object(module.processor_of(donor), folder / "again.o")
    return os.fspath(folder / "again.o")


_TASKS: dict[str, Callable[..., Any]] = {
    "describe": _describe,
    "build": _build,
    "regenerate": _regenerate,
}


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
