"""Gives frames the text of their lines."""

import os
from collections.abc import Mapping

from clscope.results.findings import Frame
from clscope.symbols import BODY_PREFIX, USER_PREFIX

_PREFIXES = (BODY_PREFIX, USER_PREFIX)


class Places:
    def __init__(self, sources: Mapping[str, str]) -> None:
        self._lines = {file: text.split("\n") for file, text in sources.items()}
        self._names = {file: file for file in sources}

    def frame(self, function: str, file: str, line: int, column: int = 0) -> Frame:
        for prefix in _PREFIXES:
            function = function.removeprefix(prefix)
        file = self._name(file)
        lines = self._lines.get(file, ())
        text = lines[line - 1] if 0 < line <= len(lines) else None
        return Frame(function, file, line, column, text)

    def _name(self, given: str) -> str:
        """The name in `sources` for a file that debug information calls `given`.

        That may be relative to some folder, or a bare name that was joined to one.
        """
        if given not in self._names:
            tail = "/" + os.path.normpath(given).lstrip("/")
            fits = (n for n in self._lines if f"/{n}".endswith(tail) or tail.endswith(f"/{n}"))
            self._names[given] = next(fits, given)
        return self._names[given]
