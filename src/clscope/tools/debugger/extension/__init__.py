"""Runs inside gdb's own Python, which may be as old as 3.9, and imports only the standard library.

`device` reads the runtime's memory, `frames` shows a parked work-item, `gate` keeps breakpoints to
the work-items that they are for, `control` reacts to the runtime and to stops, and `commands`
and `lasting` are what the user types.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .control import Control


def install(configuration: dict[str, Any]) -> Control:
    from .commands import add_commands
    from .control import Control
    from .lasting import add_lasting_commands
    from .startup import prepare_gdb

    control = Control(configuration)
    prepare_gdb(configuration, control)
    add_commands(control)
    add_lasting_commands(control)
    return control
