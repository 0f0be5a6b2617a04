"""Turns a compiler's assembly text into rows, placed in the source by its `.loc` directives."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from clscope.charsets import encode_bytewise
from clscope.results.findings import Frame, Stack
from clscope.tools.listing.model import Code, Row
from clscope.tools.listing.places import Places
from clscope.vendors.machine_code import without_wrapper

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
            frames = _frames(location[1], places)
            named = (replace(f, function=functions.get((f.file, f.line), "")) for f in frames)
            stack = without_wrapper(tuple(named))
        elif not _NOISE.match(line):
            is_instruction = _INSTRUCTION.match(line) is not None
            shown = line.removesuffix(", debug") if line.startswith(".target") else line
            rows.append(Row(shown.expandtabs(), stack if is_instruction else (), is_instruction))
    return Code(language, tuple(rows))


def _frames(comment: str, places: Places) -> Iterator[Frame]:
    for place in filter(None, map(_PLACE.fullmatch, comment.split(" @[ "))):
        file = os.fsdecode(encode_bytewise(place[1]))
        yield places.frame("", file, int(place[2]), int(place[3] or 0))


def _without_debug_sections(text: str) -> Iterator[str]:
    is_debug = False
    for line in text.split("\n"):
        if section := _SECTION.match(line):
            is_debug = (section[2] or "").startswith(".debug_")
        if not is_debug:
            yield line.rstrip()
