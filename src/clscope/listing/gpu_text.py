"""A compiler's assembly text as rows. Its `.loc` directives become their places."""

import os
import re
from collections.abc import Iterable, Iterator

from clscope.listing.model import Code, Row
from clscope.listing.places import Places
from clscope.results.findings import Stack

# LLVM follows each with a comment: "k.cl:3:12 @[ k.cl:11:19 @[ k.cl:17:15 ] ]".
_LOCATION = re.compile(r"\s*\.loc\s.*?(?://|;) (.*)")
_PLACE = re.compile(r"(.*?):(\d+)(?::(\d+))?[ \]]*")
_NOISE = re.compile(r"\s*(\.(loc|file|cfi_\w+)\b|(\$L__|\.L)(tmp|func_begin)\d+:)")
_SECTION = re.compile(r"\s*\.(section\s+(\S+)|text\b|ident\b|addrsig|amdgpu_metadata)")
_INSTRUCTION = re.compile(r"\t(@|[a-z]\w*[\s.;]|[a-z]\w*$)")


def code(text: str, language: str, known: Iterable[Stack], places: Places) -> Code:
    """`known` are stacks from the IR, which has the names of functions."""
    functions = {(frame.file, frame.line): frame.function for stack in known for frame in stack}
    rows = []
    stack: Stack = ()
    for line in _without_debug_sections(text):
        if location := _LOCATION.match(line):
            parts = (_PLACE.fullmatch(part) for part in location[1].split(" @[ "))
            files = [
                (os.fsdecode(p[1].encode("latin-1")), int(p[2]), int(p[3] or 0)) for p in parts if p
            ]
            bare = (places.frame("", *each) for each in files)
            stack = tuple(
                places.frame(functions.get((f.file, f.line), ""), f.file, f.line, f.column)
                for f in bare
            )
        elif not _NOISE.match(line):
            is_instruction = _INSTRUCTION.match(line) is not None
            shown = line.removesuffix(", debug") if line.startswith(".target") else line
            rows.append(Row(shown.expandtabs(), stack if is_instruction else (), is_instruction))
    return Code(language, tuple(rows))


def _without_debug_sections(text: str) -> Iterator[str]:
    is_debug = False
    for line in text.split("\n"):
        if section := _SECTION.match(line):
            is_debug = (section[2] or "").startswith(".debug_")
        if not is_debug:
            yield line.rstrip()
