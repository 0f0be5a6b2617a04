"""Finds the source files that debug information names, after they or the program have moved."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from clscope.charsets import decode_text

MAX_SOURCE_BYTES = 16 << 20


@dataclass(frozen=True)
class FoundSource:
    path: Path | None
    text: str | None
    searched: tuple[str, ...]
    """Every path that was tried, if none was the file."""


class SourceFinder:
    """Tries the path maps, the source folders, the recorded path, then the program's folders."""

    def __init__(
        self,
        program: Path | None,
        folders: Sequence[Path] = (),
        path_map: Sequence[tuple[str, str]] = (),
    ) -> None:
        self._folders = list(folders)
        self._path_map = list(path_map)
        self._program_folders: list[Path] = []
        if program is not None:
            near = (*Path(os.path.abspath(program)).parents, *program.resolve().parents)
            self._program_folders = list(dict.fromkeys(near))
        self._found: dict[str, FoundSource] = {}
        self._trees: dict[Path, dict[str, list[Path]]] = {}

    def find(self, file: str) -> FoundSource:
        if file not in self._found:
            self._found[file] = self._search(file)
        return self._found[file]

    def _search(self, file: str) -> FoundSource:
        searched: dict[str, None] = {}
        for path in self._candidates(file.replace("\\", "/")):
            try:
                if path.is_file():
                    if path.stat().st_size <= MAX_SOURCE_BYTES:
                        return FoundSource(path, decode_text(path.read_bytes()), ())
                    searched[f"{path} (larger than {MAX_SOURCE_BYTES >> 20} MiB)"] = None
                else:
                    searched[str(path)] = None
            except OSError as error:
                searched[f"{path} ({error.strerror})"] = None
        return FoundSource(None, None, tuple(searched))

    def _candidates(self, file: str) -> Iterator[Path]:
        recorded = PurePosixPath(file)
        for old, new in self._path_map:
            prefix = posixpath.normpath(old.replace("\\", "/"))
            if recorded.is_relative_to(prefix):
                yield Path(new, recorded.relative_to(prefix))
        parts = [part for part in recorded.parts if part not in ("/", "..")]
        # The longest tail of the path first: a/util.c is likelier than any util.c.
        tails = [Path(*parts[start:]) for start in range(len(parts))]
        yield from (folder / tail for tail in tails for folder in self._folders)
        for folder in self._folders:
            below = self._files_by_name(folder).get(recorded.name, [])
            for tail in tails:
                matches = [path for path in below if path.parts[-len(tail.parts) :] == tail.parts]
                if len(matches) == 1:
                    yield matches[0]
        yield Path(file)
        yield from (folder / tail for tail in tails for folder in self._program_folders)

    def _files_by_name(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._trees:
            tree = self._trees[folder] = {}
            for root, subfolders, files in os.walk(folder):
                subfolders[:] = [name for name in subfolders if not name.startswith(".")]
                for name in files:
                    tree.setdefault(name, []).append(Path(root, name))
        return self._trees[folder]
