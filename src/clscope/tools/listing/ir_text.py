"""Turns LLVM IR into rows, placed in the source by its debug information, which is left out.

This reads what LLVM prints, from any pipeline and any vendor, so it does not use compiler.ir, which
models only what our own front end emits.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache

from clscope.compiler.ir.strings import unescape
from clscope.results.findings import Frame, Stack
from clscope.symbols import USER_PREFIX
from clscope.tools.listing.model import Code, Row
from clscope.vendors.machine_code import without_wrapper

MakeFrame = Callable[[str, str, int, int], Frame]
"""From a function, a file, a line and a column."""

_NODE = re.compile(r"^(!\d+) = (?:distinct )?(.*)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_REFERENCE = re.compile(r'"[^"]*"|(!\d+)\b')
_ATTACHMENT = re.compile(r",? !(?:dbg|DIAssignID) (!\d+)")
_USER_NAME = re.compile(rf"@{re.escape(USER_PREFIX)}([A-Za-z_][\w.]*)")
_DEBUG_LINE = re.compile(r"\s*(#dbg_|!llvm\.dbg\.|(declare|(tail )?call) void @llvm\.dbg\.)")


class DebugNodes:
    """The metadata of a module's text. `stack` gives the frames that a `DILocation` stands for."""

    def __init__(self, text: str, make_frame: MakeFrame) -> None:
        self.texts: dict[str, str] = dict(_NODE.findall(text))
        self._make_frame = make_frame
        self.stack = cache(self._stack)
        self._fields = cache(lambda node: dict(_FIELD.findall(self.texts.get(node, ""))))

    def is_debug(self, node: str) -> bool:
        return self.texts.get(node, "").startswith("!DI")

    def locations(self) -> list[Stack]:
        return [self.stack(n) for n, text in self.texts.items() if text.startswith("!DILocation")]

    def loops(self) -> list[Frame]:
        """Where the loops of the source begin."""
        starts = (re.match(rf"!\{{{node}, (!\d+)", text) for node, text in self.texts.items())
        return [frame for start in starts if start for frame in self.stack(start[1])[:1]]

    def _stack(self, node: str) -> Stack:
        if not self.texts.get(node, "").startswith("!DILocation"):
            return ()
        location = self._fields(node)
        scope = function = location["scope"]
        while self.texts.get(function, "").startswith("!DILexicalBlock"):
            function = self._fields(function)["scope"]
        file = self._fields(self._fields(scope).get("file", ""))
        frame = self._make_frame(
            _string(self._fields(function).get("name", "")),
            os.path.join(_string(file.get("directory", "")), _string(file.get("filename", ""))),
            int(location.get("line", 0)),
            int(location.get("column", 0)),
        )
        return (frame, *self.stack(location.get("inlinedAt", "")))


def _string(field: str) -> str:
    return os.fsdecode(unescape(field)) if field.startswith('"') else field


def ir_code(text: str, make_frame: MakeFrame) -> Code:
    """The module as rows. Together they are still valid IR."""
    nodes = DebugNodes(text, make_frame)
    rows: list[Row] = []
    in_function = False
    for line in text.splitlines():
        if _DEBUG_LINE.match(line) or _NODE.match(line) or not (line or (rows and rows[-1].text)):
            continue
        in_function = line.startswith("define ") or (in_function and line != "}")
        attached = _ATTACHMENT.search(line)
        stack = without_wrapper(nodes.stack(attached[1])) if attached else ()
        rows.append(Row(_ATTACHMENT.sub("", line), stack, in_function and line.startswith(" ")))
    used = [node for row in rows for node in _REFERENCE.findall(row.text) if node]
    return Code("llvm", (*rows, *_metadata(text, nodes, used)))


def without_prefixes(text: str) -> str:
    """Gives the user's functions their own names, where those are free."""
    taken = set(re.findall(r"@([\w.]+)", text))
    return _USER_NAME.sub(lambda m: m[0] if m[1] in taken else f"@{m[1]}", text)


def _metadata(text: str, nodes: DebugNodes, used: list[str]) -> Iterator[Row]:
    """The nodes that the code still refers to, less what they held of debug information."""
    kept: set[str] = set()
    while used:
        if (node := used.pop()) not in kept and not nodes.is_debug(node):
            kept.add(node)
            used += filter(None, _REFERENCE.findall(nodes.texts.get(node, "")))
    for found in _NODE.finditer(text):
        if found[1] in kept:
            yield Row(
                re.sub(r", (!\d+)\b", lambda m: "" if nodes.is_debug(m[1]) else m[0], found[0])
            )
