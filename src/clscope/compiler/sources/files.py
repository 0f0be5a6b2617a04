"""Gives a program's source string the names of its files, and keeps their text for reports."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from clscope import charsets
from clscope.compiler.frontend.clang import BuildError
from clscope.compiler.ir.strings import escape, unescape
from clscope.compiler.sources import line_directives, placing
from clscope.compiler.sources.matching import LineOrigin
from clscope.files import MAX_SOURCE_SIZE

# PyOpenCL ends the source with an unused variable of a random name, to defeat drivers' caches.
_CACHE_DEFEATER = re.compile(rb"\n__constant int pyopencl_defeat_cache_\w+ = 0;\s*\Z")
_FILE_NODE = re.compile(r'^(!\d+ = !DIFile\()filename: ("[^"]*").*$', re.MULTILINE)
_PREDEFINED = ("<opencl-c>", "<built-in>", "<command line>")


@dataclass(frozen=True)
class LocatedSource:
    name: str
    """For the lines that no file has: a name that depends on the text alone."""
    text: bytes
    """With `#line` directives, for clang."""
    lines: tuple[bytes, ...]
    """Without them."""
    files: tuple[str, ...]
    """`name` and the files that matched; the one with the most lines first."""
    rows: Mapping[LineOrigin, list[int]]
    """For each line of a file that matched, the indices in `lines` that it became."""


def locate(
    source: bytes, paths: Sequence[str], name: str | None = None, host: placing.Host | None = None
) -> LocatedSource:
    """Match `source` against the files in and under `paths`. `name` replaces the stable name.

    Without `host`, a file matches only if the source has its lines as they are.
    """
    lines = _clean_lines(source)
    name = name or f"program-{_digest(lines)}.cl"
    placed = placing.place(lines, paths, host)
    origins = {index: line.origin for index, line in enumerate(placed) if line.origin}
    sizes = {name: sum(bool(line.text.strip()) for line in placed) - len(origins)}
    became: dict[LineOrigin, list[int]] = {}
    for index, origin in origins.items():
        became.setdefault(origin, []).append(placed[index].row)
        sizes[origin.path] = sizes.get(origin.path, 0) + 1
    texts, rows = [line.text for line in placed], [line.row for line in placed]
    return LocatedSource(
        name,
        line_directives.insert(texts, name, origins, rows),
        tuple(lines),
        tuple(sorted(sizes, key=lambda file: -sizes[file])),
        became,
    )


def name_files(
    ir: str,
    sources: Sequence[LocatedSource],
    included: Mapping[str, bytes],
    find: Callable[[str], tuple[str, bytes] | None],
) -> tuple[str, dict[str, str]]:
    """Make each `DIFile` one whole name. Returns the IR, and the text under each name.

    `sources` starts with the main one. `find` gives the path and content of the real file that a
    name stands for. A name without one gets the lines that were compiled under it.
    """
    strings = {source.name: dict(enumerate(source.lines, 1)) for source in sources}
    compiled: dict[str, dict[int, bytes]] = {}
    for name, text in (*((source.name, source.text) for source in sources), *included.items()):
        if name in strings or re.search(rb"#\s*(line|\d)", text):
            for given, lines in line_directives.numbered(text, name).items():
                compiled.setdefault(given, dict(strings.get(given, {}))).update(lines)
    texts = {path: charsets.decode_text(data) for path, data in included.items()}

    def rename(node: re.Match[str]) -> str:
        name = os.fsdecode(unescape(node[2]))
        name = sources[0].files[0] if name == "<stdin>" else name
        if name not in _PREDEFINED:
            if name not in strings and (real := find(name)):
                name, texts[real[0]] = real[0], charsets.decode_text(real[1])
            elif lines := compiled.get(name):
                rows = (lines.get(number, b"") for number in range(1, max(lines) + 1))
                texts[name] = charsets.decode_text(b"\n".join([*rows, b""]))
        return f'{node[1]}filename: {escape(os.fsencode(name))}, directory: "")'

    return _FILE_NODE.sub(rename, ir), texts


def _clean_lines(source: bytes) -> list[bytes]:
    if len(source) > MAX_SOURCE_SIZE:
        raise BuildError(f"error: the source is {len(source)} bytes; the limit is 64 MiB\n")
    if charsets.is_wide(source):
        raise BuildError(
            "error: the source is in UTF-16, which is not OpenCL C; save it as UTF-8\n"
        )
    source = b"\n".join(charsets.source_lines(source))
    return _CACHE_DEFEATER.sub(b"", source).rstrip().splitlines()


def _digest(lines: list[bytes]) -> str:
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:8]
