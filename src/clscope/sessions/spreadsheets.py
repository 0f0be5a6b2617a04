"""Reads a table of numbers as spreadsheets, editors and scripts save it."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clscope.errors import ClscopeError
from clscope.results.documents import read_text
from clscope.sessions.datatypes import Array, DataType
from clscope.sessions.model import File, Place
from clscope.sessions.tables import nearest, shown

MAX_BYTES = 256 << 20

_SAMPLE_LINES = 200
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u200b": None})
_NUMERIC = re.compile(
    r"[-+(]?[\d.,' ]*\d[.,]?(e[-+]?\d+)?[f%)]?|[-+]?(0x[\da-f]+|inf(inity)?|nan)|true|false", re.I
)
_MISSING = re.compile(r"#[A-Z/0]+[!?]?|N/?A|NULL|NONE|[-+.]?\d\S*", re.I)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_ONE_COMMA = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")


@dataclass
class _Row:
    line: int
    cells: list[str]


def read(file: File, type: DataType, count: int | None, place: Place) -> Array:
    """A row of the result for each row of numbers. `count` elements are expected, if known."""
    return _Sheet(file, type, count, place).numbers()


class _Sheet:
    def __init__(self, file: File, type: DataType, count: int | None, place: Place) -> None:
        self._file, self._type, self._count, self._place = file, type, count, place
        self._is_whole = all(field.dtype.kind != "f" for field in type.fields)
        text = read_text(file.path, MAX_BYTES).rstrip("\x1a").translate(_SIGNS)
        if "\0" in text:
            raise self._error(0, "it is not text", "name a raw file .bin, or save it as CSV")
        self._lines = [line.lstrip("\ufeff") for line in text.split("\n")]

    def _error(self, line: int, problem: str, hint: str | None = None) -> ClscopeError:
        where = f"{self._file.path}:{line}" if line else self._file.path
        return self._place.error(f"{where}: {problem}", hint)

    def numbers(self) -> Array:
        self._separator = self._find_separator()
        rows = self._split()
        start = next((n for n in range(len(rows)) if self._is_data(rows, n)), None)
        if start is None:
            raise self._error(0, "it holds no numbers")
        header = rows[start - 1].cells if start else []
        body = [row for row in rows[start:] if row.cells != header]
        body = self._chosen_columns(header, body)
        width = len(body[0].cells)
        for row in body:
            if len(row.cells) != width and not (row is body[-1] and len(row.cells) < width):
                found = f"found {len(row.cells)} cells, expected {width} as in line {body[0].line}"
                raise self._error(row.line, found)
        mark = self._file.decimal or self._decimal_mark(body)
        numbers = np.array(
            [self._number(cell, mark, row) for row in body for cell in row.cells], object
        )
        return numbers if numbers.size % width else numbers.reshape(-1, width)

    def _find_separator(self) -> str:
        """ " " stands for any space, and "" for a file of one column."""
        if stated := re.fullmatch(r'"?sep=(.)"?[;,\t]*', self._lines[0], re.I):
            self._lines[0] = ""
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
        if not all("," in line for line in (rows if start else rows[:-1])):
            return True
        if self._is_whole or self._type.width > 1:
            return False
        raise self._error(
            self._lines.index(rows[0]) + 1,
            f"{shown(rows[0].strip())} may be one number or two",
            'add `decimal = ","` for one, or `decimal = "."` for two',
        )

    def _split(self) -> list[_Row]:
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
                if cells:
                    rows.append(_Row(reader.line_num, cells))
        except csv.Error as error:
            raise self._error(reader.line_num, str(error), "is a quote left open?") from None
        while rows and not any(row.cells[0] for row in rows):
            rows = [_Row(row.line, row.cells[1:]) for row in rows]
        return rows

    def _is_data(self, rows: list[_Row], index: int) -> bool:
        """A first row with a slip in it must not pass for a header."""
        cells = rows[index].cells
        following = rows[index + 1].cells if index + 1 < len(rows) else cells
        if not cells[0] and following[0] in ("0", "1"):  # The header over a column of row numbers.
            return False
        kinds = [bool(_NUMERIC.fullmatch(cell) or _MISSING.fullmatch(cell)) for cell in cells]
        if all(kinds):
            return any(_NUMERIC.fullmatch(cell) for cell in following)
        own, below = (
            {n for n, cell in enumerate(row) if _NUMERIC.fullmatch(cell)}
            for row in (cells, following)
        )
        return bool(own and below) and (len(cells) == len(following) or min(own) == min(below))

    def _chosen_columns(self, header: list[str], body: list[_Row]) -> list[_Row]:
        names = [" ".join(cell.lower().split()) for cell in header]
        members = [
            field.label(n).lstrip(".").lower()
            for field in self._type.fields
            for n in range(field.count)
        ]
        columns: Iterable[int]
        if column := self._file.column:
            if column.lower().strip() in names:
                columns = [names.index(column.lower().strip())]
            elif column.isdecimal() and 0 < int(column) <= len(body[0].cells):
                columns = [int(column) - 1]
            else:
                raise self._error(0, f"it has no column {shown(column)}", nearest(column, header))
        elif self._type.members and set(members) <= set(names):
            columns = [names.index(member) for member in members]
        elif names[:1] == [""] and body[0].cells[0] in ("0", "1"):
            return [_Row(row.line, row.cells[1:]) for row in body]
        elif labels := self._label_columns(header, body):
            columns = [n for n in range(max(len(row.cells) for row in body)) if n not in labels]
        else:
            return body
        return [
            _Row(row.line, [row.cells[n] if n < len(row.cells) else "" for n in columns])
            for row in body
        ]

    def _label_columns(self, header: list[str], body: list[_Row]) -> set[int]:
        """Those under a heading that hold words and never a number."""

        def is_label(column: int) -> bool:
            cells = (row.cells[column] for row in body if column < len(row.cells))
            words = [cell for cell in cells if cell]
            is_data = (_NUMERIC.fullmatch(cell) or _MISSING.fullmatch(cell) for cell in words)
            return bool(words) and not any(is_data)

        return set(filter(is_label, range(len(header))))

    def _decimal_mark(self, body: list[_Row]) -> str:
        doubtful: tuple[int, str] | None = None
        for row in body:
            for cell in row.cells:
                marks = re.findall("[.,]", cell)
                if _EITHER_MARK.fullmatch(cell):
                    doubtful = doubtful or (row.line, cell)
                elif marks:
                    is_repeated = marks.count(marks[-1]) > 1
                    return {".": ",", ",": "."}[marks[-1]] if is_repeated else str(marks[-1])
        if doubtful is None or ("." in doubtful[1] and self._separator != ";"):
            return "."
        line, cell = doubtful
        if self._is_whole and not cell.endswith("000"):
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
            text = text.translate({44: 46, 46: 44}) if mark == "," else text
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


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//")) and not re.match(r"\s*#[A-Z/0]+[!?A]", line)
