"""The code of a text: what is left without comments, blanks and line breaks.

Hosts strip and reflow their kernels in many ways, but none of those changes the code.
"""

import bisect
import itertools
import re
from functools import cached_property

from clscope.charsets import decode_bytewise
from clscope.results.kinds import IGNORE_COMMENT

COMMENT_OR_LITERAL = re.compile(
    rb"""//(?:[^\n\\]|\\[ \t]*\n|\\)*+ | /\*.*?(?:\*/|\Z)
       | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'?""",
    re.VERBOSE | re.DOTALL,
)

# Bytes beyond ASCII are left out too, since a file and a string may differ in their encoding.
_NOT_CODE = bytes([*range(33), *range(127, 256)])
_CODE_RUN = re.compile(rb"[!-~]+")
_SPLICE = re.compile(rb"\\(?=[ \t]*\n)")
_TO_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def squeezed(text: bytes) -> bytes:
    """The code of a text that has no comments."""
    return text.translate(None, _NOT_CODE)


def without_comments(text: bytes) -> bytes:
    """Blanks take the place of comments and of the backslashes that continue lines."""

    def blanked(token: re.Match[bytes]) -> bytes:
        return token[0].translate(_TO_BLANKS) if token[0].startswith(b"/") else token[0]

    return _SPLICE.sub(b" ", COMMENT_OR_LITERAL.sub(blanked, text))


class Code:
    """A text's code, and the way back from an offset in the code to one in the text."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self.blanked = without_comments(text)
        """Each character of the code has the same offset here as in the text."""
        self.characters = squeezed(self.blanked)

    @cached_property
    def _runs(self) -> tuple[list[int], list[int]]:
        """Where each run of code between blanks starts: in the code, and in the text."""
        spans = [run.span() for run in _CODE_RUN.finditer(self.blanked)]
        in_code = itertools.accumulate((end - start for start, end in spans), initial=0)
        return list(in_code), [*(start for start, _ in spans), len(self.blanked)]

    def text_offset(self, offset: int) -> int:
        in_code, in_text = self._runs
        run = bisect.bisect_right(in_code, offset) - 1
        return in_text[run] + offset - in_code[run]

    @cached_property
    def line_starts(self) -> list[int]:
        """The offset in the code at which each line starts, and last the code's length."""
        sizes = (len(squeezed(line)) for line in self.blanked.split(b"\n"))
        return list(itertools.accumulate(sizes, initial=0))

    @cached_property
    def ignoring_lines(self) -> list[int]:
        """The indices of the lines that have a comment `clscope: ignore`."""
        lines = enumerate(decode_bytewise(self._text).split("\n"))
        return [n for n, line in lines if "clscope" in line.lower() and IGNORE_COMMENT.search(line)]

    def line_at(self, offset: int) -> int:
        """The index of the line that has this character of the code."""
        return bisect.bisect_right(self.line_starts, offset) - 1
