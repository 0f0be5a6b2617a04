"""Saves each program that is built: its source, and its IR as text and as bitcode."""

import os

from clscope.compiler.program import Program
from clscope.device.commands.observers import Activity, BuildActivity, Observer
from clscope.errors import ClscopeError
from clscope.toolchain import tools

_TO_BITCODE = ("-cc1", "-triple", "spir64-unknown-unknown", "-emit-llvm-bc", "-disable-llvm-passes")


def dump_program(prefix: str, source: bytes, program: Program | None) -> None:
    """The files' names go on with a random number. `program` is None if the build failed."""
    contents = {".cl": source}
    if program:
        arguments = [*_TO_BITCODE, "-x", "ir", "-", "-o", "-"]
        contents[".ll"] = program.ir_bytes
        contents[".bc"] = tools.checked_clang(arguments, stdin=program.ir_bytes).stdout
    stem = prefix + os.urandom(4).hex().upper()
    for suffix, data in contents.items():
        try:
            with open(stem + suffix, "xb", opener=lambda p, f: os.open(p, f, 0o600)) as file:
                file.write(data)
        except OSError as error:
            raise ClscopeError(f"cannot write {stem}{suffix}: {error.strerror}") from None


class Dumper(Observer):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def after(self, activity: Activity) -> None:
        if isinstance(activity, BuildActivity) and activity.source is not None:
            dump_program(self._prefix, activity.source, activity.program)
