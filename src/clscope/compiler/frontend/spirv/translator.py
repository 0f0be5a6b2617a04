"""Runs Khronos's SPIRV-LLVM-Translator, and has our clang print its result as text."""

import importlib.util
import subprocess
from pathlib import Path

from clscope.charsets import decode_bytewise
from clscope.compiler.frontend.clang import TRIPLE, BuildError
from clscope.compiler.frontend.spirv.capabilities import lacking
from clscope.compiler.frontend.spirv.words import SpirvModule
from clscope.errors import ClscopeError
from clscope.system.processes import how_it_ended, last_words
from clscope.toolchain import tools

_PACKAGE = "dpcpp_llvm_spirv"
_MOST_SECONDS = 60
_SECONDS_FOR_A_BYTE = 5e-6


def program() -> Path:
    """The package is not imported, since that would warn of its syntax."""
    found = importlib.util.find_spec(_PACKAGE)
    if not (found and found.origin):
        raise ClscopeError(
            "the program is SPIR-V, and its translator is not installed",
            "run `pip install 'clscope[spirv]'`, or in a clone `pip install '.[spirv]'`",
        )
    return Path(found.origin).with_name("bin") / "llvm-spirv"


def translate(module: SpirvModule) -> str:
    if names := lacking(module.capabilities):
        listed = ", ".join(names[:8])
        raise BuildError(f"error: the SPIR-V needs a capability that this device lacks: {listed}\n")
    if not module.has_64_bit_addresses:
        raise BuildError("error: the SPIR-V is not for addresses of 64 bits (Physical64)\n")
    # The atomics of OpenCL C 1.x order more here than the relaxed ones that they become.
    builtins = "CL1.2" if module.is_from_opencl_1 else "CL2.0"
    command = program(), "-r", f"--spirv-target-env={builtins}", "module.spv", "-o", "module.bc"
    seconds = _MOST_SECONDS + _SECONDS_FOR_A_BYTE * len(module.data)
    with tools.scratch_folder() as folder:
        (folder / "module.spv").write_bytes(module.data)
        try:
            run = subprocess.run(command, cwd=folder, env={}, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise _invalid(f"its translator did not end in {seconds:.0f} s") from None
        if run.returncode < 0:
            raise _invalid(f"its translator {how_it_ended(run.returncode)}")
        if run.returncode or not (folder / "module.bc").exists():
            raise _invalid(f"its translator refuses it{last_words(run.stderr)}")
        printing = ("-emit-llvm", "-disable-llvm-passes", "-w", "-x", "ir", "module.bc", "-o", "-")
        run = tools.clang(["-cc1", "-triple", TRIPLE, *printing], cwd=folder)
    if run.returncode:
        raise _invalid(f"its translation is no valid LLVM IR{last_words(run.stderr)}")
    return decode_bytewise(run.stdout)


def _invalid(reason: str) -> BuildError:
    return BuildError(
        f"error: the SPIR-V cannot be read: {reason}\nnote: `spirv-val` tells whether it is valid\n"
    )
