"""Tables of text for the terminal."""

from collections.abc import Sequence

from clscope.views.text import StyledLine, printable

Cell = str | tuple[str, str]
"""Text, or text and its role, as in `StyledLine`."""


def table(alignment: str, rows: Sequence[Sequence[Cell]], indent: str = "  ") -> list[StyledLine]:
    """`alignment` has a "<" or ">" for each column. A column with no text takes no room."""
    cells = [[_shown(cell) for cell in row] for row in rows]
    widths = [max((len(row[i][0]) for row in cells), default=0) for i in range(len(alignment))]
    lines: list[StyledLine] = []
    for row in cells:
        line = [
            (f"{text:{side}{width}}  ", role)
            for (text, role), side, width in zip(row, alignment, widths, strict=True)
            if width
        ]
        while line and not line[-1][0].strip():
            line.pop()
        if line:
            last_text, last_role = line[-1]
            line = [(indent, ""), *line[:-1], (last_text.rstrip(), last_role)]
        lines.append(line)
    return lines


def headings(*titles: str) -> list[Cell]:
    return [(title, "margin") for title in titles]


def _shown(cell: Cell) -> tuple[str, str]:
    text, role = (cell, "") if isinstance(cell, str) else cell
    return printable(text).replace("\n", "\\n"), role
