"""Lists the files that a program's source string may have been read from."""

import os
import stat
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from clscope.files import KERNEL_SUFFIXES

MAX_DEPTH = 8
MAX_NAMES = 20_000
"""How many names are looked at under one folder, nearest first."""
MAX_FILES = 2_000
"""How many files are taken from one folder."""
MAX_FILE_SIZE = 32 << 20
MAX_REFLOWED_SIZE = 2 << 20
"""Of a file that is compared without its comments, or searched for string literals."""

_HEADER_SUFFIXES = (".h", ".inc")
_MAX_HEADERS = 300
_HOST_SUFFIXES = (".py", ".c", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx")
_MAX_HOST_SOURCES = 200
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages", "dist-packages")
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev")
_LARGE_FOLDER = 1_000
_LISTING_SECONDS = 5.0

_recent_listings: dict[str, tuple[float, list[str]]] = {}


class Caller(NamedTuple):
    """A frame of the host's call stack. Without debug info, it is the binary and line 0."""

    path: str
    line: int


def is_host_source(path: str) -> bool:
    return path.lower().endswith(_HOST_SUFFIXES)


def candidates(paths: Sequence[str], *, host_sources: bool = False) -> list[str]:
    """Absolute paths, likeliest first: the files in `paths`, then those under its folders."""
    absolute = [os.path.abspath(path) for path in paths]
    roots = [path for path in absolute if os.path.isdir(path)]
    files = [path for path in absolute if path not in roots]
    listed = (file for root in roots for file in _listing(root))
    files += (file for file in listed if host_sources or not is_host_source(file))
    return list(dict.fromkeys(files))


def host_sources_beside(files: Iterable[str]) -> list[str]:
    """Where a module or header is likely to be that holds the kernels of these files."""
    found = []
    for folder in dict.fromkeys(map(os.path.dirname, files)):
        paths = (entry.path for entry in _entries(folder, _LARGE_FOLDER))
        sources = [path for path in paths if is_host_source(path) or path.endswith(".h")]
        found += sources[:_MAX_HOST_SOURCES]
    return found


def with_folders(paths: Sequence[str], folders: Iterable[str]) -> list[str]:
    """`paths`, and after them the folders that a build names: its own, and those of its headers."""
    return list(dict.fromkeys(map(os.path.abspath, (*paths, *folders))))


def folders(paths: Sequence[str]) -> list[str]:
    """The folders in `paths`, and those of its files."""
    absolute = map(os.path.abspath, paths)
    return list(dict.fromkeys(p if os.path.isdir(p) else os.path.dirname(p) for p in absolute))


def read(path: str, limit: int = MAX_FILE_SIZE) -> bytes | None:
    """The content of a regular file of at most `limit` bytes. Pipes and devices are not opened."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        with open(path, "rb", buffering=0) as stream:
            return stream.readall()
    except (OSError, ValueError):
        return None


def _listing(folder: str) -> list[str]:
    """The kernel files, headers and host sources under a folder.

    A large folder's list is kept for a while, so that a quick series of builds walks it only once.
    """
    made, files = _recent_listings.get(folder, (None, []))
    if made is not None and time.monotonic() - made < _LISTING_SECONDS:
        return files
    paths = list(_walk(folder))
    kernels = [path for path in paths if path.lower().endswith(KERNEL_SUFFIXES)]
    headers = [path for path in paths if path.lower().endswith(_HEADER_SUFFIXES)]
    files = kernels[:MAX_FILES] + headers[:_MAX_HEADERS]
    files += list(filter(is_host_source, paths))[:_MAX_HOST_SOURCES]
    if len(paths) > _LARGE_FOLDER:
        _recent_listings[folder] = (time.monotonic(), files)
    return files


def _walk(root: str) -> Iterator[str]:
    pending, remaining = deque([(root, 0)]), MAX_NAMES
    visited = {os.path.realpath(root)}
    while pending and remaining > 0:
        folder, depth = pending.popleft()
        entries = _entries(folder, remaining)
        remaining -= len(entries) + 1
        if depth and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
            continue
        for entry in entries:
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
            if not is_folder:
                yield entry.path
            elif depth < MAX_DEPTH and _is_searched(entry):
                target = os.path.realpath(entry) if entry.is_symlink() else entry.path
                if target not in visited:
                    visited.add(target)
                    pending.append((entry.path, depth + 1))


def _entries(folder: str, limit: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as scan:
            entries = [entry for _, entry in zip(range(limit), scan, strict=False)]
    except OSError:
        return []
    return sorted(entries, key=lambda entry: entry.name)


def _is_searched(folder: os.DirEntry[str]) -> bool:
    return not (
        folder.name.startswith(".")
        or folder.name in _SKIPPED_FOLDERS
        or folder.path in _SYSTEM_FOLDERS
    )
