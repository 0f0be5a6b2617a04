"""Puts a program's macros in its debug info, so that a debugger can expand them.

DWARF keeps macros in a tree of included files. gdb looks for the current line's file in that tree,
and takes what is defined before the line. clang's `-fdebug-macro` builds the tree from `#include`s
alone, so it has no place for a file that a `#line` names, as that of nearly every kernel is. So the
tree is made here, from the output of `clang -E -dD`: directives between line markers.
"""

import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from clscope.compiler.ir.strings import escape

_MARKER = re.compile(rb'# (\d+) "(.*)"( 1)?[ \d]*')
"""The next line's number and file. The flag 1 says that an `#include` has led there."""
_DIRECTIVE = re.compile(rb"#(define|undef) ([^ (]+)(\S*) ?(.*)", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_ROOT = b"<command line>"
_UNIT = re.compile(r"^(!\d+ = distinct !DICompileUnit\(.*)\)$", re.MULTILINE)
_NODE_NUMBER = re.compile(r"^!(\d+) = ", re.MULTILINE)


@dataclass
class _Macro:
    line: int
    name: bytes
    """With its parameters, if it is defined here and has any."""
    value: bytes | None
    """None for an `#undef`."""


@dataclass
class _File:
    line: int
    """Where it is included."""
    name: bytes
    entries: "list[_Macro | _File]" = field(default_factory=list)


def has_macros(ir: bytes) -> bool:
    return b" = !DIMacroFile(" in ir


def with_macros(ir: str, preprocessed: bytes, predefining: Collection[bytes]) -> str:
    """`predefining` names the files whose macros count as given on the command line."""
    numbers = itertools.count(max(map(int, _NODE_NUMBER.findall(ir))) + 1)
    nodes: list[str] = []

    def add(text: str) -> str:
        reference = f"!{next(numbers)}"
        nodes.append(f"{reference} = {text}\n")
        return reference

    def node_of(entry: _Macro | _File) -> str:
        name = escape(entry.name)
        if isinstance(entry, _File):
            file = add(f'!DIFile(filename: {name}, directory: "/")')
            inner = add(f"!{{{', '.join(map(node_of, entry.entries))}}}")
            return add(f"!DIMacroFile(line: {entry.line}, file: {file}, nodes: {inner})")
        kind = "undef" if entry.value is None else "define"
        fields = f"line: {entry.line}, name: {name}, value: {escape(entry.value or b'')}"
        return add(f"!DIMacro(type: DW_MACINFO_{kind}, {fields})")

    top = add(f"!{{{node_of(_tree(preprocessed, predefining))}}}")
    return _UNIT.sub(rf"\1, macros: {top})", ir) + "".join(nodes)


def _tree(preprocessed: bytes, predefining: Collection[bytes]) -> _File:
    """A file that a `#line` names counts as included by the last one that is resumed later."""
    rows = preprocessed.split(b"\n")
    markers = {index: found for index, row in enumerate(rows) if (found := _MARKER.fullmatch(row))}
    names = {index: _ESCAPE.sub(_unescaped, found[2]) for index, found in markers.items()}
    last_marker = {name: index for index, name in names.items()}
    stack, line = [_File(0, _ROOT)], 0
    defined: set[bytes] = set()
    root_lines = itertools.count(1)
    for index, row in enumerate(rows):
        if marker := markers.get(index):
            name = _ROOT if names[index] in predefining else names[index]
            if name not in (file.name for file in stack):
                at = line if marker[3] else line - 1
                while len(stack) > 1 and last_marker[stack[-1].name] < index:
                    at = stack.pop().line
                included = _File(max(at, 1) if len(stack) > 1 else next(root_lines), name)
                stack[-1].entries.append(included)
                stack.append(included)
            while stack[-1].name != name:
                stack.pop()
            line = int(marker[1])
            if len(stack) > 1:
                _move_before(stack[-1], line)
            continue
        if directive := _DIRECTIVE.fullmatch(row):
            keyword, name, parameters, value = directive.groups()
            at = line if len(stack) > 1 else 0
            if name in defined:  # gdb would keep the first of two definitions on one line.
                stack[-1].entries.append(_Macro(at, name, None))
                defined.remove(name)
            if keyword == b"define":
                stack[-1].entries.append(_Macro(at, name + parameters, value))
                defined.add(name)
        line += 1
    return stack[0]


def _move_before(file: _File, line: int) -> None:
    """After a `#line` that counts from an earlier number again, the macros so far stay in force."""
    for entry in itertools.takewhile(lambda entry: entry.line > line, reversed(file.entries)):
        entry.line = max(line - 1, 0)


def _unescaped(found: re.Match[bytes]) -> bytes:
    return bytes([int(found[1], 8)]) if len(found[1]) == 3 else _ESCAPED.get(found[1], found[1])
