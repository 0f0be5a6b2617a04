"""Writes laid-out text to a stream, in colour and with progress bars if it is a terminal.

rich takes a tenth of a short run to import, so it is left alone until there is something to draw.
"""

import contextlib
import functools
import os
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, TextIO

from clscope.views.report import StyledLine, plain
from clscope.views.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, TaskID

_STYLES = {
    "": "",
    "error": "bold red",
    "warning": "bold yellow",
    "other": "bold cyan",
    "margin": "bold blue",
    "strong": "bold",
}


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._interactive = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self._interactive or bool(os.environ.get("FORCE_COLOR"))
        self._progress: Progress | None = None
        self._bars: dict[Hashable, TaskID] = {}
        self.error: OSError | None = None
        """Why a write failed. A reader that has gone must not end the run."""

    @functools.cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(file=self._stream, highlight=False, markup=False, emoji=False)

    def write(self, lines: Sequence[StyledLine]) -> None:
        self.hide_progress()
        styled = self._colour and any(role for line in lines for _, role in line)
        text = self._coloured(lines) if styled else plain(lines)
        try:
            # One write, so that the reports of a cluster's ranks do not mingle.
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.error = error

    def close(self) -> None:
        try:
            self._stream.close()
        except OSError as error:
            self.error = error

    def _coloured(self, lines: Sequence[StyledLine]) -> str:
        from rich.text import Text

        with self._console.capture() as captured:
            for line in lines:
                pieces = ((printable(text), _STYLES[role]) for text, role in line)
                self._console.print(Text.assemble(*pieces), soft_wrap=True)
        return captured.get()

    def show_progress(self, key: Hashable, title: str, fraction: float) -> None:
        """Draws or moves the bar for `key`. A fraction of 1 removes it."""
        if not self._interactive:
            return
        with contextlib.suppress(OSError):
            if fraction < 1:
                progress = self._progress or self._start_progress()
                if key not in self._bars:
                    self._bars[key] = progress.add_task("", total=1)
                progress.update(
                    self._bars[key], description=printable(title), completed=fraction, refresh=True
                )
            elif self._progress and key in self._bars:
                self._progress.remove_task(self._bars.pop(key))
        if not self._bars:
            self.hide_progress()

    def _start_progress(self) -> "Progress":
        from rich import progress

        self._progress = progress.Progress(
            progress.TextColumn("clscope: {task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._progress.start()
        self._console.show_cursor(True)  # It would stay hidden if clscope were killed.
        return self._progress

    def hide_progress(self) -> None:
        if self._progress:
            with contextlib.suppress(OSError):
                self._progress.stop()
        self._progress = None
        self._bars.clear()
