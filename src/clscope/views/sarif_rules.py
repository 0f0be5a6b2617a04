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
    "timeout": "Look for a loop that never ends, or raise --kernel-timeout.",
    "crash": "Run the program with all checks on, or under `clscope debug`.",
    "api-error": "Correct the argument that the message names, and test the code that it returns.",
    "leak": "Release each object once for its creation, and once for each retain.",
}
_USUALLY_WARNINGS = ("api-error", "leak")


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
