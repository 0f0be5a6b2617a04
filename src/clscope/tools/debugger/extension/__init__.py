"""Runs inside gdb's own Python, which may be as old as 3.9, and imports only the standard library.

`device` reads the runtime's memory. `frames` shows a parked work-item: one that has started, and
waits on its own stack while another runs. `breakpoint_filter` restricts breakpoints to the
work-items that they are for. `control` reacts to the runtime and to stops. `commands` and
`across_barriers` define the commands that the user types. `printers` and `images` show values.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .control import Control


def install(configuration: dict[str, Any]) -> Control:
    from .across_barriers import extend_watch_and_advance
    from .commands import add_commands
    from .control import Control
    from .images import show_images
    from .startup import prepare_gdb

    control = Control(configuration)
    prepare_gdb(configuration, control)
    add_commands(control)
    extend_watch_and_advance(control)
    show_images(control)
    return control
