"""Which files the user's arguments name."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from clscope.tools.gmon.matching import NOT_BUILT_FOR_PROFILING
from clscope.tools.gmon.program import ProfiledProgram
from clscope.tools.gmon.reader import COOKIE, BadGmon

# By name, for files with no cookie: BSD's, and the empty ones of ranks that died.
_USUAL_NAME = re.compile(r"gmon(\.out)?([._-]\d+)*|.*\.gmon(\.\d+)?", re.IGNORECASE)
_DEFAULT = "gmon.out"
_SUM = "gmon.sum"


def gmon_files(program: ProfiledProgram, arguments: Sequence[Path]) -> list[Path]:
    if arguments:
        files = []
        for argument in arguments:
            files += _in_folder(argument) if argument.is_dir() else [argument]
        return files
    places = [Path(_DEFAULT), program.path.with_name(_DEFAULT)]
    if found := next((place for place in places if place.exists()), None):
        return [found]
    if program.is_built_for_profiling is False:
        raise BadGmon(
            f"there is no {_DEFAULT}, and {program.path} was not built with -pg",
            NOT_BUILT_FOR_PROFILING,
        )
    others = _gmon_files_among(Path().glob("gmon*"))
    raise BadGmon(
        f"there is no {_DEFAULT} here or beside {program.path}",
        f"to sum {others[0]} and its like, name their folder: clscope gmon {program.path} ."
        if others
        else "run the program first: it writes the file in its working folder on a normal exit",
    )


def _in_folder(folder: Path) -> list[Path]:
    """The gmon files in a folder or, failing that, in its subfolders: a rank may have its own."""
    try:
        found = _gmon_files_among(folder.iterdir()) or _gmon_files_among(folder.glob("*/*"))
    except OSError as error:
        raise BadGmon(f"cannot read {error.filename}: {error.strerror}") from None
    if not found:
        raise BadGmon(f"there are no gmon files in {folder}")
    # gprof's sum of the others would count every sample twice.
    return [file for file in found if file.name != _SUM] or found


def _gmon_files_among(paths: Iterable[Path]) -> list[Path]:
    return sorted(filter(_is_gmon_file, paths), key=_in_numeric_order)


def _is_gmon_file(path: Path) -> bool:
    if not path.is_file():
        return False
    if _USUAL_NAME.fullmatch(path.name):
        return True
    try:
        with path.open("rb") as stream:
            head = stream.read(8)
    except OSError:
        return path.name.startswith("gmon")
    # The version after the cookie has zero bytes, which tells it from text that starts "gmon".
    return head.startswith(COOKIE) and 0 in head


def _in_numeric_order(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
