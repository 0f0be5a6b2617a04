"""SARIF's description of each kind of finding, with the properties that GitHub requires."""

from clscope.results.kinds import KINDS
from clscope.views.sarif_locations import Json

_BOUNDS = (
    "Compare the index with the size that the host allocated. If the global size is rounded up, "
    "make the extra work-items return early."
)
_ADVICE = {
    "out-of-bounds-read": _BOUNDS,
    "out-of-bounds-write": _BOUNDS,
    "null-access": "Set the argument to a buffer, or test the pointer before using it.",
    "misaligned-access": "Use vload and vstore, or align the data for the type that accesses it.",
    "read-only-write": "Create the memory object with CL_MEM_READ_WRITE, or remove the write.",
    "write-only-read": "Create the memory object with CL_MEM_READ_WRITE, or remove the read.",
    "use-after-release": "Release the object only after the last call that uses it.",
    "division-by-zero": "Test the divisor before dividing.",
    "data-race": (
        "Within a work-group, put a barrier with the right fence between the accesses. Between "
        "work-groups, use atomics or separate launches."
    ),
    "uninitialized": "Give the variable a value, or write the buffer, before it is read.",
    "barrier-divergence": "Move the barrier out of code that only some work-items run.",
    "conversion-overflow": "Clamp the value first, or use a conversion with _sat.",
    "image-mismatch": "Use the function and the sampler that the image's format allows.",
    "aliased-arguments": "Give the kernel separate memory objects, or remove `restrict`.",
    "printf-format": "Make each conversion match the type of its argument.",
    "compiler-warning": "Change the line as the compiler's message says.",
    "not-a-number": "Keep the operands inside the function's domain.",
    "signed-overflow": "Use an unsigned or a wider type, or a saturating function.",
    "builtin-domain": "Keep the arguments inside the range that the specification gives.",
    "timeout": "Look for a loop that never ends, or raise --kernel-timeout.",
    "crash": "Run the program with all checks on, or under `clscope debug`.",
    "api-error": "Correct the argument that the message names, and test the code that it returns.",
    "leak": "Release each object once for its creation, and once for each retain.",
    "command-race": "Put the event of the earlier command in the wait list of the later one.",
    "transfer-race": "Wait for the transfer first, or make it blocking.",
    "use-while-mapped": "Unmap the memory before the command uses it.",
    "unmapped-access": "Map the memory before the host uses it, and unmap it afterwards.",
    "host-overrun": "Allocate as many bytes as the transfer takes. Its size is in bytes.",
    "host-pointer": "Use CL_MEM_COPY_HOST_PTR, or keep the array for this buffer alone.",
    "undeclared-svm": "Name the allocation with clSetKernelExecInfo.",
    "argument-race": "Give each thread a kernel object of its own.",
    "deadlock": "Set the user event before the wait, and make no blocking call in a callback.",
    "missing-flush": "Call clFlush on the command's queue first.",
    "argument-type": "Give the host's value the type that the kernel declares.",
    "unset-readback": "Read the buffer that the kernel writes, and only the part that it writes.",
    "results-differ": "Fix the fault that explains it, or send the saved session to the vendor.",
}
_USUALLY_WARNINGS = (
    *("api-error", "leak", "unmapped-access", "missing-flush", "argument-type", "unset-readback"),
    *("compiler-warning", "not-a-number", "signed-overflow", "builtin-domain"),
)


def rule(kind: str) -> Json:
    """A kind from a later release gets a rule too, with its name for a description."""
    description = KINDS.get(kind, kind)
    advice = _ADVICE.get(kind, "The message of each result says what happened.")
    level = "warning" if kind in _USUALLY_WARNINGS else "error"
    return {
        "id": kind,
        "name": kind.title().replace("-", ""),
        "shortDescription": {"text": description},
        "fullDescription": {"text": f"{description} clscope saw it happen as the program ran."},
        "help": {"text": advice},
        "defaultConfiguration": {"level": level},
        "properties": {
            "tags": ["correctness", "opencl"],
            "precision": "very-high",
            "problem.severity": level,
        },
    }
