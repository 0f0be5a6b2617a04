"""Reads a table of numbers as spreadsheets, editors and scripts save it.

The separator, the decimal mark and the heading rows are guessed. Where a wrong guess would change
the values silently, it is an error whose hint says how to settle it. `above` are the rows before
the first row of numbers, and `body` the rest.
"""

import csv
import itertools
import re
from dataclasses import dataclass

import numpy as np

from clscope.errors import ClscopeError
from clscope.files import read_text
from clscope.sessions.data.datatypes import Array, DataType
from clscope.sessions.file.model import File, SessionPlace
from clscope.sessions.file.tables import nearest, shown

MAX_BYTES = 256 << 20

_SAMPLE_LINES = 200
_MOST_ABOVE = 20
_TO_ASCII = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u200b": None}
)
_SWAP_MARKS = str.maketrans(",.", ".,")
_NUMERIC = re.compile(
    r"[-+(]?[\d.,' ]*\d[.,]?(e[-+]?\d+)?[f%)]?|[-+]?(0x[\da-f]+|inf(inity)?|nan)|true|false", re.I
)
_MISSING = re.compile(r"#[A-Z/0]+[!?]?|N/?A|NULL|NONE|[-+.]?\d\S*", re.I)
"""Cells that stand where a number should: errors such as #DIV/0!, N/A, or a mistyped number."""
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}
"""By decimal mark: a number whose thousands are grouped."""
_AMBIGUOUS_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_ONE_COMMA = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")


@dataclass
class _Row:
    line: int
    cells: list[str]


def read(file: File, type: DataType, count: int | None, place: SessionPlace) -> Array:
    """A row of the result for each row of numbers. `count` elements are expected, if known."""
    return _Sheet(file, type, count, place).numbers()


class _Sheet:
    def __init__(self, file: File, type: DataType, count: int | None, place: SessionPlace) -> None:
        self._file, self._type, self._count, self._place = file, type, count, place
        self._holds_integers = all(field.dtype.kind != "f" for field in type.fields)
        text = read_text(file.path, MAX_BYTES).translate(_TO_ASCII)
        if "\0" in text:
            raise self._error(0, "it is not text", "name a raw file .bin, or save it as CSV")
        self._lines = text.split("\n")

    def _error(self, line: int, problem: str, hint: str | None = None) -> ClscopeError:
        where = f"{self._file.path}:{line}" if line else self._file.path
        return self._place.error(f"{where}: {problem}", hint)

    def numbers(self) -> Array:
        self._separator = self._find_separator()
        every_row = self._split()
        rows = [row for row in every_row if row.cells]
        start = next((n for n in range(len(rows)) if self._is_data(rows, n)), None)
        if start is None:
            raise self._error(0, "it holds no numbers")
        above = rows[:start]
        repeats = {tuple(row.cells) for row in above}
        whole = [row for row in rows[start:] if tuple(row.cells) not in repeats]
        body = self._chosen_columns(above, whole)
        count = sum(len(row.cells) for row in body) // self._type.width
        self._refuse_gaps(every_row, above, whole, count)
        self._refuse_lost_values(above, whole, count)
        width = len(body[0].cells)
        # A list that is wrapped over lines may end short. A table under its headings may not.
        may_end_short = width == 1 or not above or len(above[-1].cells) != width
        for row in body:
            is_short_end = may_end_short and row is body[-1] and len(row.cells) < width
            if len(row.cells) != width and not is_short_end:
                found = f"found {len(row.cells)} cells, expected {width} as in line {body[0].line}"
                raise self._error(row.line, found)
        mark = self._file.decimal or self._decimal_mark(body)
        numbers = np.array(
            [self._number(cell, mark, row) for row in body for cell in row.cells], object
        )
        return numbers if numbers.size % width else numbers.reshape(-1, width)

    def _refuse_gaps(
        self, every_row: list[_Row], above: list[_Row], body: list[_Row], count: int
    ) -> None:
        """Skipping a row whose values are missing would move all later values up.

        Spreadsheets save such a row as its separators alone, and in one column as "" or as a blank
        line. But they save a spacer the same way, so only the count can tell the two apart.
        """
        first, last = above[-1].line if above else 0, body[-1].line
        empty = [row.line for row in every_row if not row.cells and first < row.line < last]
        with_separators = [line for line in empty if self._lines[line - 1].strip(" ")]
        gaps = with_separators
        if all(len(row.cells) == 1 for row in body):
            if quoted := [
                line for line in with_separators if self._lines[line - 1].strip() == '""'
            ]:
                raise self._error(quoted[0], "found an empty cell, expected a number")
            # Python's csv module on Windows can put a blank line after every row.
            is_double_spaced = len(body) > 2 and all(
                below.line == row.line + 2 for row, below in itertools.pairwise(body)
            )
            gaps = with_separators if is_double_spaced else empty
        if not above:
            gaps = [line for line in gaps if line > body[0].line or line in with_separators]
        if gaps and self._count != count:
            raise self._error(
                gaps[0],
                "this row is empty: its values may be missing, or it may be a spacer",
                f"fill it in, or skip empty rows with `count = {count}`",
            )

    def _refuse_lost_values(self, above: list[_Row], body: list[_Row], count: int) -> None:
        """A full row of numbers above a row of words may be headings, such as years, or values.
        So may "about 10" under the heading of a lone column."""
        if self._count == count:
            return
        for row in _full_rows(above, body):
            text = " ".join(row.cells)
            is_second_heading = len(body[0].cells) == 1 and row is above[-1] and len(above) > 1
            if all(map(_NUMERIC.fullmatch, row.cells)) or (
                is_second_heading and any(map(_NUMERIC.fullmatch, text.split()))
            ):
                problem = f"{shown(text)} may be a heading, or may be where the values start"
                hint = f"start the values at line {body[0].line} with `count = {count}`"
                raise self._error(row.line, problem, hint)

    def _find_separator(self) -> str:
        """The separator of cells. " " stands for any space, and "" for a file of one column."""
        if stated := re.fullmatch(r'"?sep=(.)"?[;,\t]*', self._lines[0], re.I):
            self._lines[0] = "#"
            return stated[1]
        lines = [line for line in self._lines if line.strip(" \t,;|") and not _is_comment(line)]
        bare = [re.sub(r'"[^"]*"', "0", line) for line in lines[-_SAMPLE_LINES:]]
        numeric = [line for line in bare if not re.search(r"[^\W\d_]{2}", line)] or bare
        for separator in "\t;|":
            if 2 * sum(separator in line for line in numeric) > len(numeric):
                return separator
        if any("," in line for line in numeric) and self._file.decimal != ",":
            return "" if self._has_decimal_commas(lines) else ","
        is_grouped = self._count == len(numeric) and self._type.width == 1
        return " " if not is_grouped and any(" " in line.strip() for line in numeric) else ""

    def _has_decimal_commas(self, lines: list[str]) -> bool:
        """Whether "1,5" on each line is one number or two."""
        start = next((n for n, line in enumerate(lines) if _ONE_COMMA.fullmatch(line.strip())), 0)
        rows = lines[start:]
        if self._file.decimal or not all(_ONE_COMMA.fullmatch(line.strip()) for line in rows):
            return False
        if start and "," in lines[start - 1]:
            return False
        if self._count is not None:
            return self._count * self._type.width == len(rows)
        # Without a heading, the last line may be the short end of a list that is wrapped in pairs.
        complete_rows = rows if start else rows[:-1]
        if not all("," in line for line in complete_rows):
            return True
        if self._holds_integers or self._type.width > 1:
            return False
        raise self._error(
            self._lines.index(rows[0]) + 1,
            f"{shown(rows[0].strip())} may be one number or two",
            'add `decimal = ","` for one, or `decimal = "."` for two',
        )

    def _split(self) -> list[_Row]:
        """An empty row has no cells, and a comment is no row."""
        lines = ["" if _is_comment(line) else line for line in self._lines]
        if self._separator == " ":
            lines = [" ".join(line.split()) for line in lines]
        reader = csv.reader(lines, delimiter=self._separator or "\1", skipinitialspace=True)
        rows = []
        try:
            for cells in reader:
                cells = [cell.strip().removeprefix("=").strip("\"'").strip() for cell in cells]
                while cells and not cells[-1].strip(",;"):
                    cells.pop()
                if not _is_comment(self._lines[reader.line_num - 1]):
                    rows.append(_Row(reader.line_num, cells))
        except csv.Error as error:
            raise self._error(reader.line_num, str(error), "is a quote left open?") from None
        # Drop empty columns on the left.
        while any(row.cells for row in rows) and not any(any(row.cells[:1]) for row in rows):
            rows = [_Row(row.line, row.cells[1:]) for row in rows]
        return rows

    def _is_data(self, rows: list[_Row], index: int) -> bool:
        """Whether a row holds values and not headings. A row with one typo in it still does."""
        cells = rows[index].cells
        following = rows[index + 1].cells if index + 1 < len(rows) else cells
        if _heads_row_numbers(cells, following):
            return False
        kinds = map(_is_number_or_missing, cells)
        if all(kinds):
            is_before_heading = any(
                row.cells == following for row in rows[: min(index, _MOST_ABOVE)]
            )
            return is_before_heading or any(map(_is_number_or_missing, following))
        own, below = (
            {n for n, cell in enumerate(row) if _NUMERIC.fullmatch(cell)}
            for row in (cells, following)
        )
        return bool(own and below) and (len(cells) == len(following) or min(own) == min(below))

    def _chosen_columns(self, above: list[_Row], body: list[_Row]) -> list[_Row]:
        """`body` with only the columns to read. Any row of `above` may name the columns."""
        members = [
            field.label(n).lstrip(".") for field in self._type.fields for n in range(field.count)
        ]
        if column := self._file.column:
            columns = [self._given_column(column, above, body)]
        elif self._type.members and (named := self._named_columns(members, above, body)):
            columns = named
        elif self._has_row_numbers(above, body):
            return [_Row(row.line, row.cells[1:]) for row in body]
        elif labels := self._label_columns(above, body):
            columns = [n for n in range(max(len(row.cells) for row in body)) if n not in labels]
        else:
            return body
        self._refuse_units(body, columns)
        return [
            _Row(row.line, [row.cells[n] if n < len(row.cells) else "" for n in columns])
            for row in body
        ]

    def _given_column(self, column: str, above: list[_Row], body: list[_Row]) -> int:
        width = max(len(row.cells) for row in body)
        is_number = column.isdecimal() and 0 < int(column) <= width
        # "1" among the units must not pass for a heading.
        headings = [] if is_number and len(_full_rows(above, body)) > 1 else above
        if named := self._named_columns([column], headings, body):
            return named[0]
        if is_number:
            return int(column) - 1
        names = [cell for row in _full_rows(above, body) or above for cell in row.cells]
        raise self._error(0, f"it has no column {shown(column)}", nearest(column, names))

    def _named_columns(self, names: list[str], above: list[_Row], body: list[_Row]) -> list[int]:
        """The column of each name, or nothing if no row holds them all."""
        wanted = [_folded(name) for name in names]
        rows = [row for row in above if set(wanted) <= set(map(_folded, row.cells))]
        places: dict[str, set[int]] = {name: set() for name in wanted}
        for row in _full_rows(rows, body) or rows[-1:]:
            for index, cell in enumerate(map(_folded, row.cells)):
                if cell in places:
                    places[cell].add(index)
                    if len(places[cell]) > 1:
                        problem = f"{shown(row.cells[index])} heads more than one column"
                        hint = f"rename one, or pick one by its number: `column = {index + 1}`"
                        raise self._error(row.line, problem, hint)
        return [min(places[name]) for name in wanted] if rows else []

    def _has_row_numbers(self, above: list[_Row], body: list[_Row]) -> bool:
        """Whether the first column has no heading and numbers the rows, as pandas and R write."""
        if not above or above[-1].cells[0] or body[0].cells[0] not in ("0", "1"):
            return False
        for row in _full_rows(above, body):
            if row.cells[0] and row.line == above[-1].line - 1:
                problem = f"the column under {shown(row.cells[0])} may hold values or row numbers"
                hint = "pick one column with `column`, or put # before the line that is no heading"
                raise self._error(row.line, problem, hint)
        return True

    def _refuse_units(self, body: list[_Row], columns: list[int]) -> None:
        """A row of units such as "kg,1" must not give a number to the column that has none."""
        for index, cell in enumerate(body[0].cells):
            if index in columns or not cell or _is_number_or_missing(cell):
                continue
            below = [row.cells[index] for row in body[1:] if index < len(row.cells)]
            if below and all(map(_NUMERIC.fullmatch, below)):
                problem = f"the row with {shown(cell)} may hold units or values"
                hint = "put # before a row of units, or a number in that cell"
                raise self._error(body[0].line, problem, hint)

    def _label_columns(self, above: list[_Row], body: list[_Row]) -> set[int]:
        """The columns under a heading that hold words and never a number."""

        def is_label(column: int) -> bool:
            cells = (row.cells[column] for row in body if column < len(row.cells))
            words = [cell for cell in cells if cell]
            return bool(words) and not any(map(_is_number_or_missing, words))

        return set(filter(is_label, range(max((len(row.cells) for row in above), default=0))))

    def _decimal_mark(self, body: list[_Row]) -> str:
        ambiguous: tuple[int, str] | None = None
        for row in body:
            for cell in row.cells:
                marks = re.findall("[.,]", cell)
                if _AMBIGUOUS_MARK.fullmatch(cell):
                    ambiguous = ambiguous or (row.line, cell)
                elif marks:
                    is_repeated = marks.count(marks[-1]) > 1
                    return {".": ",", ",": "."}[marks[-1]] if is_repeated else str(marks[-1])
        if ambiguous is None or ("." in ambiguous[1] and self._separator != ";"):
            return "."
        line, cell = ambiguous
        if self._holds_integers and not cell.endswith("000"):
            return "," if "." in cell else "."
        raise self._error(
            line,
            f"in {shown(cell)} the mark may be a decimal point or may group thousands",
            'say which is the decimal point: `decimal = "."` or `decimal = ","`',
        )

    def _number(self, cell: str, mark: str, row: _Row) -> int | float:
        text = cell
        if not text.isdecimal():
            if grouped := _GROUPED[mark].fullmatch(text):
                text = text.replace(grouped[1][0], "")
            text = text.translate(_SWAP_MARKS) if mark == "," else text
            text = {"true": "1", "false": "0"}.get(text.lower(), text)
        try:
            if text.lstrip("+-").isdecimal() and text != "-0":
                return int(text)
            if "x" in text or "X" in text:
                return int(text, 16)
            return float(text[:-1] if text[-1:] in "fF" and text[-2:-1].isdecimal() else text)
        except ValueError:
            found = shown(cell) if cell else "an empty cell"
            hint = "`column` picks one column" if len(row.cells) > 1 else None
            raise self._error(row.line, f"found {found}, expected a number", hint) from None


def _heads_row_numbers(cells: list[str], following: list[str]) -> bool:
    """Whether it is the header that pandas writes, which has 0, 1, 2 for columns with no names."""
    if cells[0] or following[0] not in ("0", "1"):
        return False
    is_counting = cells[1:] == [str(number) for number in range(len(cells) - 1)]
    return is_counting or not all(map(_NUMERIC.fullmatch, cells[1:]))


def _full_rows(rows: list[_Row], body: list[_Row]) -> list[_Row]:
    """The rows that are as wide as the table, as headings are and most titles are not."""
    return [row for row in rows if len(row.cells) >= len(body[0].cells)]


def _folded(heading: str) -> str:
    return " ".join(heading.lower().split())


def _is_number_or_missing(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell) or _MISSING.fullmatch(cell))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//")) and not re.match(r"\s*#[A-Z/0]+[!?A]", line)
