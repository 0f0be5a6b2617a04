"""The names that clang and clscope give to a kernel's functions and data."""

BODY_PREFIX = "__clang_ocl_kern_imp_"
"""clang puts a kernel's body in a function with this prefix, and has the kernel call that."""

USER_PREFIX = "cl."
"""On the user's functions and variables, which may well be called `expf` or `memcpy`."""

EXPORTS = "clscope_exports"
"""An array of addresses: the entry, and then each object's, or null if the job provides it."""
