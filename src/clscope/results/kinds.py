"""The kinds of finding."""

import re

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
    "conversion-overflow": "A real number is converted to an integer type that cannot hold it.",
    "image-mismatch": "An image function or a sampler does not fit the image or the coordinates.",
    "aliased-arguments": "Two arguments that must be apart overlap, and one of them is written.",
    "printf-format": "A conversion of printf does not match its argument.",
    "compiler-warning": "The compiler warns of something that fails on other devices.",
    "not-a-number": "A NaN that the kernel made from numbers reaches global memory.",
    "signed-overflow": "Arithmetic on signed integers overflows.",
    "builtin-domain": "A builtin function gets arguments for which its result is undefined.",
    "timeout": "A launch was stopped before it ended.",
    "crash": "A kernel trapped, or one that ran unchecked crashed.",
    "api-error": "A call of the OpenCL API failed.",
    "leak": "An OpenCL object was never released.",
    "command-race": "Two commands use the same bytes in no order, and one of them writes.",
    "transfer-race": "The host uses the memory of a transfer that it does not know to be complete.",
    "use-while-mapped": "A command uses bytes that the host has mapped.",
    "unmapped-access": "The host uses memory of the device with no map that allows it.",
    "host-overrun": "A transfer runs past the end of the host's array.",
    "host-pointer": "The array behind a CL_MEM_USE_HOST_PTR buffer is gone, or is shared.",
    "undeclared-svm": "A kernel follows a pointer into an SVM allocation that it was not given.",
    "argument-race": "Threads set and launch one kernel object with nothing to order them.",
    "deadlock": "A wait can never end, or a callback makes a blocking call.",
    "missing-flush": "The host waits for a command that it never flushed.",
    "argument-type": "An argument has the right size, but the host made it with another type.",
    "unset-readback": "The host reads back bytes that nothing has written.",
    "results-differ": "A launch gives different results on two devices, from the same inputs.",
}

IGNORE_COMMENT = re.compile(
    r"(?://|/\*|#).*?\bclscope\s*:\s*ignore\b(?:\s*\[([^\]]*)\]|(?!\s*[-\[(]))", re.IGNORECASE
)
"""A suppression in the source. Its group is the list of kinds, if it has one."""
