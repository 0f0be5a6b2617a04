"""Widens the column that clang gives to the expression that a reader should look at.

clang places a subscript or a call at its first token, a member access at the member's name, and
an assignment or any other operation at its operator.
"""

import re

_TOKEN = re.compile(
    r"""//.*|/\*.*?(?:\*/|$)|"(?:\\.|[^"\\])*"|\.?\d[\w.]*|\w+"""
    r"|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S"
)
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_BINARY = {"+", "-", "*", "/", "%", "&", "|", "^", "<", ">", "<=", ">=", "==", "!=", "<<", ">>"}
_BINARY |= {"&&", "||"}
_PREFIXES = {"*", "&", "-", "+", "!", "~", "++", "--"}
_MEMBERS = {".", "->"}
_STATEMENTS = {"if", "while", "for", "switch"}
_KEYWORDS = _STATEMENTS | {"return", "else", "do", "case"}
_TYPE = re.compile(r"\*|(?:u?(?:char|short|int|long)|float|double|half)\d*|\w+_t")
_REACH = 2000
"""How far from the column to look, so that a generated one-line kernel costs no more."""


class _Tokens:
    """The tokens of part of a line, less comments. Methods take and return indices of tokens."""

    def __init__(self, line: str, start: int, end: int) -> None:
        found = [m for m in _TOKEN.finditer(line, start, end) if m[0][:2] not in ("//", "/*")]
        self.spans = [match.span() for match in found]
        self.words = [match[0] for match in found]

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def is_name(self, at: int) -> bool:
        return bool(re.match(r'\w|\.\d|".', self.word(at))) and self.word(at) not in _KEYWORDS

    def matching_bracket(self, at: int) -> int:
        """The first or last token stands in for a bracket that is on another line."""
        step = 1 if self.word(at) in ("(", "[") else -1
        depth = 0
        while 0 <= at + step < len(self.words):
            if self.word(at) in ("(", "["):
                depth += step
            elif self.word(at) in (")", "]"):
                depth -= step
            if depth == 0:
                break
            at += step
        return at

    def ends_operand(self, at: int) -> bool:
        if self.word(at) == ")":
            is_condition = self.word(self.matching_bracket(at) - 1) in _STATEMENTS
            return not is_condition and not self.ends_cast(at)
        return self.is_name(at) or self.word(at) == "]"

    def ends_cast(self, at: int) -> bool:
        return bool(_TYPE.fullmatch(self.word(at - 1))) and not self.is_name(
            self.matching_bracket(at) - 1
        )

    def operand_start(self, at: int) -> int:
        """Where the operand that ends at `at` begins."""
        while True:
            if self.word(at) in (")", "]"):
                at = self.matching_bracket(at)
                if not self.ends_operand(at - 1):
                    break
                at -= 1
            elif self.word(at - 1) in _MEMBERS and at >= 2:
                at -= 2
            elif self.word(at) in ("++", "--") and self.ends_operand(at - 1):
                at -= 1
            else:
                break
        return at

    def with_prefixes(self, at: int) -> int:
        """Where the operand at `at` begins, if its unary operators and casts are included."""
        while True:
            if self.word(at - 1) in _PREFIXES and not self.ends_operand(at - 2):
                at -= 1
            elif self.word(at - 1) == ")" and self.ends_cast(at - 1):
                at = self.matching_bracket(at - 1)
            else:
                return at

    def operand_end(self, at: int) -> int:
        """Where the operand that begins at `at` ends."""
        last = len(self.words) - 1
        while at < last:
            if self.word(at) == "(":
                at = self.matching_bracket(at)
                if not self.ends_cast(at):
                    break
            elif self.word(at) not in _PREFIXES:
                break
            at += 1
        while at < last:
            if self.word(at + 1) in ("(", "["):
                at = self.matching_bracket(at + 1)
            elif self.word(at + 1) in _MEMBERS:
                at += 2
            else:
                break
        return min(at, last)

    def around(self, at: int) -> tuple[int, int]:
        """The first and last tokens of the expression that clang placed at `at`."""
        word = self.word(at)
        if word in _STATEMENTS and self.word(at + 1) == "(":
            return at, self.matching_bracket(at + 1)
        if self.ends_operand(at - 1) or self.word(at - 1) in ("++", "--"):
            left = self.with_prefixes(self.operand_start(at - 1))
            if word in _ASSIGNMENTS:
                return left, at - 1
            if word in _BINARY:
                return left, self.operand_end(at + 1)
            if word in ("++", "--"):
                return left, at
        if word in _PREFIXES or word == "(":
            return at, self.operand_end(at)
        if self.is_name(at):
            return self.operand_start(at), self.operand_end(at)
        return at, at


def expression_at(line: str, index: int) -> tuple[int, int]:
    """The start and end, in `line`, of the expression that clang placed at `index`."""
    tokens = _Tokens(line, max(0, index - _REACH), index + _REACH)
    for at, (_, end) in enumerate(tokens.spans):
        if index < end:
            first, last = tokens.around(at)
            return tokens.spans[first][0], tokens.spans[last][1]
    return index, index + 1
