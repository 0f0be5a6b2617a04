"""The names that clang and clscope give to a kernel's functions and data."""

BODY_PREFIX = "__clang_ocl_kern_imp_"
"""clang puts a kernel's body in a function with this prefix, and has the kernel call that."""

USER_PREFIX = "cl."
"""Put before the user's function and variable names, which could clash with `expf` or `memcpy`."""

FROM_SPIRV = "!clscope.spirv"
"""Named metadata in the IR of any module that came as SPIR-V."""

OPTIMISED = "!clscope.optimised"
"""Named metadata in the IR of a module that came as optimised SPIR-V."""

EXPORTS = "clscope_exports"
"""The symbol of an array of addresses in a kernel's library: first the entry point's, then each
object's, which is null if the job provides the object.
"""
