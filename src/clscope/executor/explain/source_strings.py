"""What a finding says of the string that the host passed as the program's source."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from clscope.charsets import encode_bytewise, encode_text
from clscope.compiler.program import Program
from clscope.compiler.recipes import compilations
from clscope.compiler.sources import files
from clscope.compiler.sources.matching import LineOrigin
from clscope.errors import ClscopeError
from clscope.results import string_places
from clscope.results.findings import Finding, Frame
from clscope.toolchain import cache


def annotate(finding: Finding, program: Program) -> Finding:
    """Adds a note for each source that is in no file, which tells where to open it.

    Frames that are in files get their place in the string as a detail, for suppressions.
    """
    strings = _strings(program)
    first_lines: dict[str, int] = {}
    places: list[Frame] = []
    for frame in finding.stack + finding.other_stack:
        for string in strings:
            if frame.file == string.name:
                first_lines.setdefault(frame.file, frame.line)
            for row in string.rows.get(LineOrigin(frame.file, frame.line), ()):
                places.append(Frame(frame.function, string.name, row + 1))
    notes = (
        f"{name} matches no file; a copy is at {path}:{line}"
        for name, line in first_lines.items()
        if (path := _saved(name, program.sources.get(name, "")))
    )
    return string_places.added(replace(finding, notes=(*finding.notes, *notes)), places)


@functools.lru_cache(maxsize=4)
def _strings(program: Program) -> list[files.LocatedSource]:
    """Each string that the program was made of, matched again with the files that it names."""
    paths = [name for name in program.sources if os.path.isabs(name)]
    recipes = compilations(program.recipe) if program.recipe else []
    sources = [encode_bytewise(recipe.source) for recipe in recipes] or [program.source]
    return [files.locate(source, paths, host=tuple) for source in sources]


def _saved(name: str, text: str) -> Path | None:
    """The path of a copy in the cache. None if there is no room: the finding matters more."""
    data = encode_text(text)

    def write(folder: Path) -> None:
        (folder / name).write_bytes(data)

    try:
        return cache.entry(cache.content_key("source", name, data), write) / name
    except (ClscopeError, OSError):
        return None
