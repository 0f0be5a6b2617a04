"""What a kernel needs of the device whatever its arguments are, against the device's limits."""

from collections.abc import Callable

from clscope.compiler.signature import KernelSignature, Parameter
from clscope.device.limits import Limits

_COUNTED: dict[str, tuple[str, str, Callable[[Parameter], int]]] = {
    "argument_bytes": ("bytes of arguments", "pass large values in a buffer", lambda p: p.size),
    "constant_arguments": (
        "`__constant` arguments",
        "make some of them `__global const`",
        lambda p: p.kind == "buffer" and p.space == "constant",
    ),
    "read_images": ("read-only images", "use an image array", lambda p: p.access == "read_only"),
    "write_images": ("write-only images", "use an image array", lambda p: p.access == "write_only"),
    "samplers": ("samplers", "pass equal samplers once", lambda p: p.kind == "sampler"),
}
"""For each limit: what it counts, the cure, and how much of it one parameter takes."""


def shortage(signature: KernelSignature, limits: Limits) -> tuple[str, str] | None:
    """The message and the cure for the first limit that the kernel is past, if there is one."""
    if 0 < limits.private_memory < signature.private_bytes:
        return (
            f"`{signature.name}` needs {signature.private_bytes} bytes of private memory for each"
            f" work-item; the device allows {limits.private_memory}",
            "move its large arrays to a buffer, with a part for each work-item",
        )
    for field, (what, cure, amount) in _COUNTED.items():
        limit = getattr(limits, field)
        if limit and (total := sum(map(amount, signature.parameters))) > limit:
            return f"`{signature.name}` has {total} {what}; the device allows {limit}", cure
    return None
