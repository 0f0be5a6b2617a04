"""Checked kernels as OpenCL C, which `check --device` gives to a vendor's compiler."""

from clscope.compiler.backend import KernelBuild
from clscope.compiler.program import Program
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.compiler.variant import Variant
from clscope.errors import ClscopeError
from clscope.tools.listing import kernels
from clscope.tools.listing.cpu import Form
from clscope.tools.listing.model import Code, ListingPart, Row


def printed_part(program: Program, name: str, form: Form) -> ListingPart:
    variant = Variant(checks=form.checks, local_size=form.local_size, target="opencl")
    try:
        source = KernelBuild(program, name, variant, form.shape(program, name)).printed.source
    except Unsupported as reason:
        raise ClscopeError(f"`{name}` would be checked on the CPU, because {reason}") from None
    code = Code("opencl", tuple(map(Row, source.splitlines())))
    return ListingPart((kernels.describe(program, name),), form.describe(), code)
