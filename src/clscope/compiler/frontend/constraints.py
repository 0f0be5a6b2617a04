"""Lets clang accept the register classes of a vendor's inline assembly, such as PTX's `"=f"`.

For spir64 it knows only `r`, and refuses an output that has no class it knows. So `"=f"` is
rewritten to `"=rf"`, which means either class, and is put right when the kernel is printed.
"""

import re

REFUSAL = "error: invalid output constraint"
# Nothing but an operand of assembly has a parenthesis after a string. The space that is taken out
# keeps the columns right.
_OUTPUT = re.compile(rb'[ \t]?("[=+]&?)([^gmor\W]"\s*\()')


def with_known_classes(text: bytes) -> bytes:
    return _OUTPUT.sub(rb"\1r\2", text)


def as_written(constraint: str) -> str:
    """For a constraint in the IR."""
    return re.sub(r"r(?=[a-z]$)", "", constraint)
