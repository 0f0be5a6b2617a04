"""Makes SPIR-V with other tools than clscope's own clang."""

import subprocess
import tempfile
from pathlib import Path

from clscope.compiler.frontend.spirv import translator
from support.tools import needs, needs_module


def _run(*command, **options):
    run = subprocess.run(command, capture_output=True, **options)
    assert run.returncode == 0, run.stderr.decode()
    return run.stdout


def compiled(source, *options):
    """`source` is a Path, or the text of OpenCL C."""
    needs_module("dpcpp_llvm_spirv")
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(source, str):
            text, source = source, Path(folder, "k.cl")
            source.write_text(text)
        target = "-target", "spir64", "-emit-llvm", "-c", "-w", "-o", "k.bc"
        _run(needs("clang-15"), *target, "-O0", *options, source, cwd=folder)
        _run(translator.program(), "--spirv-max-version=1.4", "k.bc", "-o", "k.spv", cwd=folder)
        return Path(folder, "k.spv").read_bytes()


def assembled(text):
    needs_module("dpcpp_llvm_spirv")
    return _run(needs("spirv-as"), "--target-env", "spv1.2", "-o", "-", "-", input=text.encode())
