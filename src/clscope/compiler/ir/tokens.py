"""Splits one line of IR into tokens, and walks over them."""

import re

from clscope.errors import ClscopeError

_TOKEN = re.compile(r'[c%@!$]?"[^"]*"|[%@!#$]?[-+\w.$]+|;.*|\S')
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")


class IRError(ClscopeError):
    """The IR holds something that the reader does not know."""


class Tokens:
    """A cursor. Past the last token there is one empty token, and then an `IndexError`."""

    __slots__ = ("at", "items")

    def __init__(self, line: str) -> None:
        self.items: list[str] = _TOKEN.findall(line)
        if self.items and self.items[-1][0] == ";":
            self.items.pop()
        self.items.append("")
        self.at = 0

    def peek(self) -> str:
        return self.items[self.at]

    def take(self) -> str:
        self.at += 1
        return self.items[self.at - 1]

    def accept(self, token: str) -> bool:
        if self.items[self.at] == token:
            self.at += 1
            return True
        return False

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"expected `{token}`, found `{self.peek()}`")

    def take_while(self, words: frozenset[str]) -> tuple[str, ...]:
        start = self.at
        while self.items[self.at] in words:
            self.at += 1
        return tuple(self.items[start : self.at])

    def take_bracketed(self) -> str:
        """The text from an opening bracket to the one that closes it."""
        start, depth = self.at, 0
        while True:
            token = self.take()
            if token in _OPENING:
                depth += 1
            elif token in _CLOSING:
                depth -= 1
            if depth == 0:
                return join(self.items[start : self.at])

    def take_until(self, *ends: str) -> str:
        """The text up to the next of `ends` that is outside all brackets."""
        start = self.at
        while self.peek() not in ends:
            if self.peek() in _OPENING:
                self.take_bracketed()
            else:
                self.take()
        return join(self.items[start : self.at])


def join(tokens: list[str]) -> str:
    """The tokens as text, spaced as LLVM spaces them."""
    parts = [""]
    for token in tokens:
        if parts[-1] not in ("", "(", "!", "=") and token not in ("(", ")", ",", ":", "="):
            parts.append(" ")
        parts.append(token)
    return "".join(parts)
