"""Caches a build whose inputs, the files that it includes, are known only after it has run.

Cache entries never change, so they form a decision tree. An entry holds either the result or a
list of paths. In the second case the state of those paths now, with the entry's key, gives the
key of the next entry.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from clscope.compiler.sources import search
from clscope.toolchain import cache

_RESULT = "result"
_WATCHED_PATHS = "paths.json"
_FOLDERS_KEY = ""
"""A pseudo-path, watched like the real ones. Its state is the folders in which relative names are
looked up."""

_HAS_INCLUDE = re.compile(rb'__has_(?:include|include_next|embed)\s*\(\s*(?:["<]([^">\n]+))?')
_CLOCK = re.compile(rb"__(DATE|TIME|TIMESTAMP)__")


class Inputs:
    """Records what a build read, and where it found nothing."""

    def __init__(self, search_folders: str) -> None:
        self.states: dict[str, str] = {}
        """For each path, a hash of its content, or that it was absent."""
        self.is_repeatable = True
        """Whether the same states are sure to give the same result, so that it may be cached."""
        self._search_folders = search_folders
        self._started = time.time_ns()

    def read(self, path: str) -> bytes | None:
        data = search.read(path)
        self.states[path] = _digest(data)
        if data is not None and self._has_just_changed(path):
            self.is_repeatable = False
        return data

    def depend_on_folders(self) -> None:
        self.states[_FOLDERS_KEY] = self._search_folders

    def watch_search(
        self, included: Sequence[str], folders: Sequence[str], texts: Iterable[bytes]
    ) -> None:
        """Watch each place where a new file would be found instead of one that was included."""
        searched = {os.path.join(folder, "") for folder in folders}
        searched |= {os.path.join(os.path.dirname(path), "") for path in included}
        names = {
            path.removeprefix(folder)
            for path in included
            for folder in searched
            if path.startswith(folder)
        }
        for text in texts:
            asked = _HAS_INCLUDE.findall(text)
            names.update(os.fsdecode(name) for name in asked)
            if b"" in asked or _CLOCK.search(text):
                self.is_repeatable = False
        if names:
            self.depend_on_folders()
        for path in {os.path.join(folder, name) for folder in searched for name in names}:
            if path not in self.states:
                self.read(path)

    def _has_just_changed(self, path: str) -> bool:
        """Whether the file changed during the build, so that clang may have read other text."""
        try:
            return self._started <= os.stat(path).st_ctime_ns <= time.time_ns()
        except OSError:
            return True


class _NotCacheable(Exception):
    pass


def cached(key: str, search_folders: str, build: Callable[[Inputs], bytes]) -> bytes:
    """The result of `build`: from the cache if `key` and the files that it read are the same.

    `search_folders` stands for the folders in which relative names are looked up. It counts only
    for a build that looks some up.
    """
    inputs = Inputs(search_folders)
    results: list[bytes] = []
    asked: dict[str, str] = {}

    def fill(folder: Path) -> None:
        if not results:
            results.append(build(inputs))
        changed = any(inputs.states.get(path, state) != state for path, state in asked.items())
        if changed or not inputs.is_repeatable:
            raise _NotCacheable
        if paths := sorted(inputs.states.keys() - asked.keys()):
            (folder / _WATCHED_PATHS).write_text(json.dumps(paths))
        else:
            (folder / _RESULT).write_bytes(results[0])

    while True:
        try:
            folder = cache.entry(key, fill)
            if (folder / _RESULT).exists():
                return (folder / _RESULT).read_bytes()
            paths = json.loads((folder / _WATCHED_PATHS).read_text())
        except (_NotCacheable, FileNotFoundError):  # The latter if the cache is being cleared.
            return results[0] if results else build(inputs)
        states = {
            path: search_folders if path == _FOLDERS_KEY else _digest(search.read(path))
            for path in paths
        }
        asked |= states
        key = cache.content_key(key, json.dumps(states))


def _digest(data: bytes | None) -> str:
    return "absent" if data is None else hashlib.sha256(data).hexdigest()
