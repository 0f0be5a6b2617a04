"""Maps lines of files, which debug info names, to Oclgrind's: those of the source string."""

import os
from dataclasses import replace

from clscope.charsets import decode_text
from clscope.compiler.program import Program
from clscope.compiler.sources import matching, search
from clscope.compiler.sources.files import locate
from clscope.results.findings import Finding, Frame
from clscope.tools.oclgrind.wording import MAIN_FILE


class SourceListing:
    def __init__(self, program: Program) -> None:
        self.places: list[tuple[str, int]] = []
        """For each line, its file and its number there."""
        if program.source:
            source = locate(program.source, ())
            files = [name for name in program.sources if os.path.isabs(name)]
            origins = matching.origins(list(source.lines), search.candidates(files))
            self.lines = [decode_text(line) for line in source.lines]
            for index in range(len(self.lines)):
                origin = origins.get(index)
                self.places.append(
                    (origin.path, origin.line) if origin else (source.name, index + 1)
                )
        else:  # It was linked, so its first file has to do.
            name, text = next(iter(program.sources.items()), ("", ""))
            self.lines = text.removesuffix("\n").split("\n")
            self.places = [(name, index + 1) for index in range(len(self.lines))]
        self._numbers = {place: number for number, place in enumerate(self.places, 1)}

    def renumber(self, finding: Finding) -> Finding:
        """The finding as it is without the debugger, when no source is matched with a file."""
        return replace(
            finding,
            stack=tuple(map(self._frame, finding.stack)),
            other_stack=tuple(map(self._frame, finding.other_stack)),
        )

    def _frame(self, frame: Frame) -> Frame:
        number = self._numbers.get((frame.file, frame.line))
        return replace(frame, file=MAIN_FILE, line=number) if number else frame
