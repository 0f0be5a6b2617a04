"""Gives each line of a source string its origin, by the cheapest means that finds one.

Most hosts pass their files as they are, from a folder nearby. Only if code is left without an
origin does the search widen to the host's packages and repository, and to its string literals.
"""

import os
from collections.abc import Callable, Mapping, Sequence

from clscope.compiler.sources import code_matching, line_directives, matching, projects, search
from clscope.compiler.sources.alignment import PlacedLine, align
from clscope.compiler.sources.code import Code, without_comments
from clscope.compiler.sources.matching import LineOrigin

Host = Callable[[], Sequence[search.Caller]]
"""Gives the host's call stack. It is called only if need be, since it may read debug info."""


def place(lines: list[bytes], paths: Sequence[str], host: Host | None) -> list[PlacedLine]:
    nearby = search.candidates(paths)
    origins = matching.origins(lines, nearby)
    if host and paths and _has_unplaced_code(lines, origins):
        callers = host()
        calling = list(dict.fromkeys(caller.path for caller in callers))
        roots = projects.roots(calling, filter(os.path.isdir, paths))
        everywhere = [*paths, *roots]
        if len(files := search.candidates(everywhere)) > len(nearby):
            origins = matching.origins(lines, files)
        if _has_unplaced_code(lines, origins):
            files = [
                *search.candidates(everywhere, host_sources=True),
                *(path for path, line in callers if line),
                *search.host_sources_beside(calling),
            ]
            source = Code(b"\n".join(lines[: line_directives.first_naming(lines, origins)]))
            if spans := code_matching.spans(source, origins, _distinct(files, calling), callers):
                return list(align(lines, source, spans, origins))
    return [PlacedLine(line, origins.get(row), row) for row, line in enumerate(lines)]


def _has_unplaced_code(lines: list[bytes], origins: Mapping[int, LineOrigin]) -> bool:
    """Whether a statement has no origin. The `#define`s that many hosts put first do not count."""
    unnamed = lines[: line_directives.first_naming(lines, origins)]
    rest = b"\n".join(line for row, line in enumerate(unnamed) if row not in origins)
    return b";" in rest and b";" in without_comments(rest)


def _distinct(files: Sequence[str], calling: Sequence[str]) -> list[str]:
    """One name for each file, or a literal would seem to have a twin. The call stack's wins."""
    names: dict[tuple[int, int], str] = {}
    for file in dict.fromkeys(files):
        try:
            status = os.stat(file)
        except (OSError, ValueError):
            continue
        if (identity := (status.st_dev, status.st_ino)) not in names or file in calling:
            names[identity] = file
    return list(names.values())
