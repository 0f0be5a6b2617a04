"""Anonymous files in memory.

`os.memfd_create` exists only in a Python that was built against glibc 2.27 or later, which
conda-forge's was not. The C library that it runs on has the function all the same.
"""

import ctypes
import os

_MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)


def create(name: str) -> int:
    """The descriptor of a new, empty file. `name` only labels it in /proc."""
    descriptor: int = _libc.memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return descriptor
