"""The rules for `cl_mem_flags`."""

from clscope.device.mistakes import ApiError
from clscope.native import constants as cl

KERNEL_ACCESS = cl.MEM_READ_WRITE | cl.MEM_WRITE_ONLY | cl.MEM_READ_ONLY
HOST_ACCESS = cl.MEM_HOST_WRITE_ONLY | cl.MEM_HOST_READ_ONLY | cl.MEM_HOST_NO_ACCESS
HOST_POINTER = cl.MEM_USE_HOST_PTR | cl.MEM_ALLOC_HOST_PTR | cl.MEM_COPY_HOST_PTR
_KNOWN = KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER


def names(flags: int) -> str:
    return " and ".join(
        f"CL_{name}"
        for name, bit in vars(cl).items()
        if name.startswith("MEM_") and isinstance(bit, int) and 0 < bit <= _KNOWN and flags & bit
    )


def require_valid(flags: int, known: int = _KNOWN) -> None:
    if flags & ~known:
        raise ApiError(cl.INVALID_VALUE, f"`flags` has the bits {flags & ~known:#x}, unknown here")
    pointer_group = HOST_POINTER if flags & cl.MEM_USE_HOST_PTR else 0
    for group in (KERNEL_ACCESS, HOST_ACCESS, pointer_group):
        if (flags & group).bit_count() > 1:
            message = f"`flags` has {names(flags & group)}, which exclude each other"
            raise ApiError(cl.INVALID_VALUE, message)


def require_host_pointer(flags: int, pointer: int) -> None:
    wanted = flags & (cl.MEM_USE_HOST_PTR | cl.MEM_COPY_HOST_PTR)
    if wanted and not pointer:
        raise ApiError(cl.INVALID_HOST_PTR, f"`flags` has {names(wanted)}, but `host_ptr` is null")
    if pointer and not wanted:
        raise ApiError(
            cl.INVALID_HOST_PTR,
            "`host_ptr` is given, but `flags` does not say what it is for",
            "add CL_MEM_COPY_HOST_PTR or CL_MEM_USE_HOST_PTR",
        )


def inherited(flags: int, parent: int) -> int:
    """The flags of an object made from a buffer. They may narrow the buffer's, not widen them."""
    require_valid(flags)
    if flags & HOST_POINTER:
        message = f"`flags` has {names(flags & HOST_POINTER)}, which only the buffer can have"
        raise ApiError(cl.INVALID_VALUE, message)
    for group, widest, narrowest in (
        (KERNEL_ACCESS, cl.MEM_READ_WRITE, 0),
        (HOST_ACCESS, 0, cl.MEM_HOST_NO_ACCESS),
    ):
        own, theirs = flags & group, parent & group
        if own not in (0, theirs, narrowest) and theirs not in (0, widest):
            message = f"`flags` has {names(own)}, but the buffer is {names(theirs)}"
            raise ApiError(cl.INVALID_VALUE, message)
        flags |= own or theirs
    return flags | parent & HOST_POINTER


def require_host_access(flags: int, name: str, *, reads: int = False, writes: int = False) -> None:
    forbidding = cl.MEM_HOST_NO_ACCESS
    if reads:
        forbidding |= cl.MEM_HOST_WRITE_ONLY
    if writes:
        forbidding |= cl.MEM_HOST_READ_ONLY
    if flags & forbidding:
        raise ApiError(cl.INVALID_OPERATION, f"{name} was created with {names(flags & forbidding)}")
