"""Reads the words and numbers of a `.sim` file, line by line."""

import re

from clscope.sessions.file.model import Number
from clscope.sessions.sim.errors import SimError
from clscope.sessions.sim.scalars import CharOutOfRange, Scalar

_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"\S*")


class Scanner:
    def __init__(self, text: str) -> None:
        self.subject = ""
        """What is being read, for errors."""
        self.line_number = 0
        self._lines = iter(text.split("\n"))
        self._line = ""
        self._at = 0

    def error(self, reason: str) -> SimError:
        return SimError(f"Line {self.line_number}: {reason} ({self.subject})")

    def word(self) -> str:
        self._require_more()
        return self._take(_WORD)

    def number(self, type: Scalar, in_hex: bool = False) -> Number:
        self._require_more()
        try:
            found = type.read(self._line, self._at, in_hex)
        except CharOutOfRange:
            raise self.error("Invalid char value") from None
        if found is None:
            raise SimError(f"Line {self.line_number}: Failed to parse {self.subject}")
        value, self._at = found
        return value

    def header(self) -> list[str]:
        """The words between a `<` and the last `>` of its line."""
        self._require_more()
        if self._line[self._at] != "<":
            raise self.error("Expected argument header <...>")
        start, end = self._at + 1, self._line.rfind(">", self._at)
        if end < 0:
            raise self.error("Missing '>' at end of argument header")
        self._at = end + 1
        return self._line[start:end].split()

    def rest_of_word(self) -> str:
        """What is joined to the number that was just read."""
        return self._take(_WORD)

    def require_end(self) -> None:
        """Whatever is left on the present line is passed over."""
        self._at = len(self._line)
        if self._advance():
            raise SimError(f"Unexpected token '{self.word()[:100]}' (expected EOF)")

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._line, self._at)
        assert match
        self._at = match.end()
        return match[0]

    def _advance(self) -> bool:
        self._take(_SPACE)
        while self._at == len(self._line):
            if (line := next(self._lines, None)) is None:
                return False
            self._line, self._at = line.partition("#")[0], 0
            self.line_number += 1
            self._take(_SPACE)
        return True

    def _require_more(self) -> None:
        if not self._advance():
            raise SimError(f"Unexpected EOF when parsing {self.subject}")
