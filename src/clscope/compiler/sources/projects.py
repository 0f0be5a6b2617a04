"""Finds the Python package and the repository that a file or folder belongs to."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence

MAX_ROOTS = 6

_REPOSITORY_MARKS = (".git", ".hg", ".svn")
_INSTALLED = ("site-packages", "dist-packages")


def roots(callers: Sequence[str], folders: Iterable[str]) -> list[str]:
    """The packages of the calling files, then the repositories of `folders` and of those files."""
    packages = [_package(file) for file in callers if file.endswith(".py")]
    inside = dict.fromkeys((*folders, *map(os.path.dirname, callers)))
    found = dict.fromkeys((*packages, *map(_repository, inside)))
    return [root for root in found if root][:MAX_ROOTS]


def _package(file: str) -> str | None:
    """The outermost one. An installed package need not have an `__init__.py`."""
    package = None
    for folder in _upwards(os.path.dirname(file)):
        if os.path.basename(os.path.dirname(folder)) in _INSTALLED:
            return folder
        if os.path.isfile(os.path.join(folder, "__init__.py")):
            package = folder
    return package


def _repository(start: str) -> str | None:
    """The nearest one. An installed package is no part of the repository that it may lie in."""
    for folder in _upwards(start):
        if os.path.basename(folder) in _INSTALLED:
            break
        if any(os.path.exists(os.path.join(folder, mark)) for mark in _REPOSITORY_MARKS):
            return folder
    return None


def _upwards(folder: str) -> Iterator[str]:
    """The folder and those above it, short of the root and of one that all share, like /tmp."""
    while (parent := os.path.dirname(folder)) != folder:
        try:
            mode = os.stat(folder).st_mode
        except (OSError, ValueError):
            return
        if mode & stat.S_IWOTH and mode & stat.S_ISVTX:
            return
        yield folder
        folder = parent
