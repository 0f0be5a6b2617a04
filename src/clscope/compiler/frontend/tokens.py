"""The tokens that clang's preprocessor makes of a source, and where each was written."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from clscope.compiler.frontend import clang
from clscope.compiler.frontend.options import BuildOptions
from clscope.toolchain import tools

HEADER_NAME = "<opencl-c>"
COMMAND_LINE = "<command line>"
"""clang's name for the text in which each `-D` or `-U` is a line."""

# As Preprocessor::DumpToken prints one. A token that a backslash splits also has its raw text.
_DUMPED = re.compile(
    rb"^\w+ '(?P<text>.*)'\t(?: \[\w+\])*(?: \[UnClean='(?s:.*?)'\])?\t"
    rb"Loc=<(?P<used>.*?:\d+:\d+)(?: <Spelling=(?P<spelled>.*:\d+:\d+)>)?>$",
    re.MULTILINE,
)


class Token(NamedTuple):
    text: bytes
    spelled_at: bytes | None
    """If it came out of a macro: FILE:LINE:COLUMN, in the macro's body or among its arguments."""

    def spelling(self) -> tuple[str, int, int] | None:
        if not self.spelled_at:
            return None
        file, line, column = self.spelled_at.rsplit(b":", 2)
        return os.fsdecode(file), int(line), int(column)


def preprocess(
    text: bytes, options: BuildOptions, directory: Path, headers: Mapping[str, bytes]
) -> list[Token]:
    """The arguments are those of `clang.translate`. Pragmas and our own header are left out."""
    with clang.search_path(options, directory, headers) as (arguments, start, _):
        command = ["-cc1", "-triple", clang.TRIPLE, "-w", "-dump-tokens", *arguments, "-"]
        dump = tools.clang(command, stdin=text, cwd=start).stderr
    return [
        Token(match["text"], match["spelled"])
        for match in _DUMPED.finditer(dump)
        if not match["used"].startswith(HEADER_NAME.encode())
    ]


def command_line(options: BuildOptions) -> list[str]:
    """The lines of `COMMAND_LINE`."""
    lines = []
    for argument in clang.language_arguments(options):
        if argument.startswith("-D"):
            name, equals, body = argument[2:].partition("=")
            lines.append(f"#define {name} {body if equals else 1}")
        elif argument.startswith("-U"):
            lines.append(f"#undef {argument[2:]}")
    return lines
