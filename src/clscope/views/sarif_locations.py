"""Where a finding lies, in the terms of SARIF and of GitHub's code scanning.

GitHub rejects a whole upload if one result has no file, and shows the source only of files in the
repository. So a result is placed on the best frame that it has, which may not be its innermost.
"""

import functools
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from clscope.charsets import javascript_code_units, read_like_javascript
from clscope.results.findings import Finding, Frame
from clscope.results.host_frames import in_library
from clscope.results.run import Results
from clscope.views.excerpt import marked_range
from clscope.views.text import printable

Json = dict[str, Any]

ROOT_ID = "%SRCROOT%"

_LONGEST_SNIPPET = 1000
_LARGEST_HASHED_FILE = 4 << 20
_HASHED_CHARACTERS = 100
_NOT_A_FILE = re.compile(r"program-[0-9a-f]{8}\.cl|<.*>")
"""The names of source that a program holds only as a string."""
_NOT_IN_A_PATH = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class Repository:
    """The git repository that the program ran in, or else its directory."""

    def __init__(self, results: Results) -> None:
        start = Path(os.path.realpath(_valid_path(results.directory)))
        self.root = next((f for f in (start, *start.parents) if os.path.exists(f / ".git")), start)
        self.path = functools.cache(self._path)
        self._lines = functools.lru_cache(maxsize=16)(_hash_windows)
        named = [os.path.join(start, _valid_path(word)) for word in results.command]
        files = [file for file in named if os.path.isfile(file)]
        files.sort(key=lambda file: (not self.holds(file), os.access(file, os.X_OK)))
        self._program = Frame("", (*files, *named, "program")[0], 0)
        """The anchor of last resort: a file in the command, a script before its interpreter."""

    def _path(self, file: str) -> Path:
        """Resolves symbolic links, as GitHub follows none, unless they leave the repository."""
        given = Path(os.path.normpath(self.root / _valid_path(file)))
        real = Path(os.path.realpath(self.root / _valid_path(file)))
        leads_out = given.is_relative_to(self.root) and not real.is_relative_to(self.root)
        return given if leads_out else real

    def holds(self, file: str) -> bool:
        return not _NOT_A_FILE.fullmatch(file) and self.path(file).is_relative_to(self.root)

    def anchor(self, finding: Finding) -> Frame:
        """The frame at which to show a finding. It always has a file."""
        launched = finding.launch.host_stack if finding.launch else ()
        frames = (*finding.stack, *finding.other_stack, *launched)
        return self.best(frames) or self._program

    def best(self, frames: tuple[Frame, ...]) -> Frame | None:
        """The first with a line in the repository, else with a line, else with a file.

        A library's frames come after the user's, even from a virtual environment in the repository.
        """
        return min(
            (frame for frame in frames if frame.file),
            key=lambda frame: (frame.line <= 0, not self.holds(frame.file), in_library(frame)),
            default=None,
        )

    def physical_location(self, frame: Frame) -> Json:
        path = self.path(frame.file)
        artifact = {"uri": path.as_uri()}
        if path.is_relative_to(self.root):
            relative = quote(os.fsencode(path.relative_to(self.root)))
            artifact = {"uri": relative, "uriBaseId": ROOT_ID}
        return {"artifactLocation": artifact, "region": _region(frame)}

    def line_hash(self, frame: Frame) -> str | None:
        """The fingerprint that GitHub's upload action computes; it warns of any other.

        That is a polynomial hash of the 100 characters from the line's start, blanks aside, and a
        count of the lines so far with the same ones. None if the file does not have the line.
        """
        if frame.line <= 0 or not self.holds(frame.file):
            return None
        windows = self._lines(self.path(frame.file))[: frame.line]
        if len(windows) < frame.line:
            return None
        value = 0
        for character in memoryview(windows[-1]).cast("H"):
            value = (37 * value + character) % (1 << 64)
        return f"{value:x}:{windows.count(windows[-1])}"


def _valid_path(path: str) -> str:
    return _NOT_IN_A_PATH.sub("\ufffd", path)


def _hash_windows(path: Path) -> list[bytes]:
    """For each line, the code units that GitHub hashes."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_HASHED_FILE:
            return []
        text = re.sub("[ \t]", "", read_like_javascript(path)) + "\uffff"
    except OSError:
        return []
    starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
    size = 2 * _HASHED_CHARACTERS
    windows = (javascript_code_units(text[start : start + _HASHED_CHARACTERS]) for start in starts)
    return [window[:size].ljust(size, b"\0") for window in windows]


def _region(frame: Frame) -> Json:
    """GitHub requires all four numbers. A file with no known line is marked at its start."""
    line = max(frame.line, 1)
    start = end = max(frame.column - 1, 0)
    region: Json = {}
    if frame.text and not frame.text.isspace():
        start, end = marked_range(frame)
        region["snippet"] = {"text": printable(frame.text[start:end][:_LONGEST_SNIPPET])}
    columns = {"startColumn": start + 1, "endColumn": max(end, start + 1) + 1}
    return {"startLine": line, "endLine": line, **columns, **region}
