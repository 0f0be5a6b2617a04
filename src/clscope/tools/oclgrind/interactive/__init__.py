"""`-i`: Oclgrind's debugger, on top of clscope's.

`start` runs gdb, which runs `inferior`. There `launches` reports faults as they happen, and tells
gdb what `listing` and `passages` know of a program. `prompt` runs inside gdb and reads commands.
"""

CAPITALS = "capitals"
"""A file in the debugger's folder. The prompt makes it once it has printed raw bytes."""
