"""Makes SPIR-V with other tools than clscope's own clang."""

import subprocess

from fuzz.adapter import to_spirv
from support.tools import needs, needs_module


def compiled(source, *options):
    """`source` is a Path, or the text of OpenCL C."""
    needs_module("dpcpp_llvm_spirv")
    needs("clang-15")
    return to_spirv(source, *options)


def assembled(text):
    needs_module("dpcpp_llvm_spirv")
    command = needs("spirv-as"), "--target-env", "spv1.2", "-o", "-", "-"
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout
