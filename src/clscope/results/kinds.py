"""The kinds of finding."""

KINDS = {
    "out-of-bounds-read": "A read outside the buffer, array or image that it is made through.",
    "out-of-bounds-write": "A write outside the buffer, array or image that it is made through.",
    "null-access": "An access through a null pointer.",
    "misaligned-access": "An access at an address that is not aligned for its type.",
    "read-only-write": "A write to memory that kernels may only read.",
    "write-only-read": "A read of memory that kernels may only write.",
    "use-after-release": "A use of an object that the host has released.",
    "division-by-zero": "An integer division or remainder by zero.",
    "data-race": "Two work-items access the same memory in no order, and one of them writes.",
    "uninitialized": "A value that was never set decides a branch or an address, or is stored.",
    "barrier-divergence": "The work-items of a group do not all reach the same barrier.",
    "timeout": "A launch was stopped before it ended.",
    "crash": "A kernel trapped, or one that ran unchecked crashed.",
    "api-error": "A call of the OpenCL API failed.",
    "leak": "An OpenCL object was never released.",
}
