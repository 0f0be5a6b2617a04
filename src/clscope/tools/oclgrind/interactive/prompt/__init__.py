"""Oclgrind's prompt. It runs in gdb's Python, under the same limits as `debugger.extension`.

`loop` reads lines and `commands` carries them out. `stepping` moves a work-item as Oclgrind does,
by what `source` knows of the program's lines. `values` and `memory` show its state.
"""

from __future__ import annotations

from typing import Any


def install(configuration: dict[str, Any]) -> None:
    from clscope.tools.debugger import extension

    from .loop import Loop

    Loop(extension.install({**configuration, "greets": False}), configuration["folder"])
