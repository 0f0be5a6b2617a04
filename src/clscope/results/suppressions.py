"""Findings that the user has accepted: entries of a TOML file, and comments in the source."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from clscope.errors import ClscopeError
from clscope.files import StrPath, read_text
from clscope.results import documents, string_places
from clscope.results.findings import Finding, Frame
from clscope.results.kinds import IGNORE_COMMENT, KINDS
from clscope.results.run import Results
from clscope.spelling import suggestion

FORMAT = 1
_TABLE_NAMES = ("suppress", "suppression", "suppressions")
_PATTERNS = ("kind", "kernel", "function", "file", "line", "text")
_SOURCE_STRING = re.compile(r"program-[0-9a-f]{8}\.cl")
"""The name of source that is in no file. It changes whenever the source does."""
_ANY_SOURCE_STRING = "program-*.cl"
_LONGEST_TEXT = 200
_RANGE = re.compile(r"(\d{1,9})\s*-\s*(\d{1,9})")


@dataclass(frozen=True)
class Suppression:
    """Each field but `origin` is a pattern with shell wildcards; `line` may also be "10-20"."""

    origin: str
    """Where the entry was written, for messages."""
    kind: str = "*"
    kernel: str = "*"
    function: str = "*"
    file: str = "*"
    line: str = "*"
    text: str = "*"
    """For the line's text. Blanks do not count, in either."""

    def matches(self, finding: Finding) -> bool:
        frames = finding.stack + finding.other_stack or (Frame("", "", 0),)
        if _SOURCE_STRING.fullmatch(self.file):
            frames += string_places.of(finding)
        return (
            fnmatchcase(finding.kind, self.kind)
            and fnmatchcase(finding.kernel, self.kernel)
            and any(map(self._matches_frame, frames))
        )

    def _matches_frame(self, frame: Frame) -> bool:
        if lines := _RANGE.fullmatch(self.line):
            on_line = int(lines[1]) <= frame.line <= int(lines[2])
        else:
            on_line = fnmatchcase(str(frame.line), self.line)
        path = os.path.normpath(frame.file)
        return (
            on_line
            and fnmatchcase(frame.function, self.function)
            and fnmatchcase("".join((frame.text or "").split()), "".join(self.text.split()))
            and (fnmatchcase(path, self.file) or fnmatchcase(path, f"*/{self.file}"))
        )

    def __str__(self) -> str:
        given = [f"{key} {getattr(self, key)}" for key in _PATTERNS if getattr(self, key) != "*"]
        return f"{self.origin} ({', '.join(given) or 'everything'})"


def ignored_in_source(finding: Finding) -> bool:
    """Whether a line of either call stack has a comment `clscope: ignore[KIND, ...]`."""
    for frame in finding.stack + finding.other_stack:
        if frame.text and "clscope" in frame.text.lower():
            for comment in IGNORE_COMMENT.finditer(frame.text):
                kinds = "*" if comment[1] is None else comment[1].replace(",", " ")
                if any(fnmatchcase(finding.kind, _normalised_kind(kind)) for kind in kinds.split()):
                    return True
    return False


def _normalised_kind(kind: str) -> str:
    return re.sub("[_ ]", "-", kind.lower()).replace("uninitialised", "uninitialized")


def require_kind(pattern: str, where: str) -> str:
    """Normalises the spelling of a pattern for kinds of finding. Raises if no kind matches it."""
    plain = _normalised_kind(pattern)
    if not any(fnmatchcase(kind, plain) for kind in KINDS):
        message = f"{where}: `{pattern}` is not a kind of finding"
        raise ClscopeError(message, suggestion(plain, KINDS))
    return plain


def _entry(table: object, origin: str) -> Suppression:
    if not isinstance(table, dict):
        raise ClscopeError(f"{origin} is not a table", "begin each entry with [[suppress]]")
    patterns = {}
    for key, value in documents.plain_keys(table, origin).items():
        if key == "reason":
            continue
        if key not in _PATTERNS:
            hint = suggestion(key, [*_PATTERNS, "reason"])
            raise ClscopeError(f"{origin}: unknown key `{key}`", hint)
        if not isinstance(value, str) and (key != "line" or type(value) is not int):
            raise ClscopeError(f"{origin}: `{key}` is {value!r:.60}, but should be one pattern")
        patterns[key] = str(value).strip()
    if not patterns:
        hint = f"give at least one of: {', '.join(_PATTERNS)}"
        raise ClscopeError(f"{origin} would suppress every finding", hint)
    if "kind" in patterns:
        patterns["kind"] = require_kind(patterns["kind"], origin)
    if "file" in patterns:
        patterns["file"] = os.path.normpath(patterns["file"].replace("\\", "/"))
    line = patterns.get("line", "*")
    if lines := _RANGE.fullmatch(line):
        is_valid = int(lines[1]) <= int(lines[2])
    else:
        is_valid = re.fullmatch(r"[\d*?]+", line) is not None
    if not is_valid:
        raise ClscopeError(f'{origin}: `line` is {line!r}, but should be like 12, "10-20" or "*"')
    return Suppression(origin, **patterns)


def parse(text: str, path: StrPath) -> list[Suppression]:
    document = documents.plain_keys(documents.parse_toml(text, path), str(path))
    documents.require_format(document.pop("format", FORMAT), FORMAT, path)
    tables: list[Any] = []
    for key, value in document.items():
        if key not in _TABLE_NAMES:
            raise ClscopeError(f"{path}: unknown key `{key}`", "begin each entry with [[suppress]]")
        tables += value if isinstance(value, list) else [value]
    return [_entry(table, f"{path}, entry {number}") for number, table in enumerate(tables, 1)]


def load(paths: Iterable[StrPath]) -> list[Suppression]:
    return [entry for path in paths for entry in parse(read_text(path), path)]


def applied(results: Results, entries: Sequence[Suppression]) -> Results:
    """Saved results, without the findings that the entries match."""
    kept = tuple(f for f in results.findings if not any(entry.matches(f) for entry in entries))
    unused = (entry for entry in entries if not any(map(entry.matches, results.findings)))
    return replace(
        results,
        findings=kept,
        suppressed=results.suppressed + len(results.findings) - len(kept),
        unused_suppressions=(*results.unused_suppressions, *map(str, unused)),
    )


def _encodable(text: str) -> str:
    """Replaces undecodable bytes, which TOML cannot hold, by `?`, which matches them."""
    return text.encode(errors="replace").decode()


def _portable_path(file: str, directory: str) -> str:
    """As much of a path as is likely to stay the same in another checkout."""
    if not os.path.isabs(file):
        return os.path.normpath(file)
    relative = os.path.relpath(file, directory)
    return os.path.basename(file) if relative.startswith("../") else relative


def _render(finding: Finding, directory: str) -> str:
    import tomlkit

    names = {"kind": finding.kind, "kernel": finding.kernel}
    frame = finding.stack[0] if finding.stack else None
    if frame:
        names |= {
            "function": frame.function,
            "file": frame.file and _portable_path(frame.file, directory),
        }
    entry: dict[str, str | int] = {
        key: _encodable(glob.escape(name)) for key, name in names.items() if name
    }
    if frame and _SOURCE_STRING.fullmatch(frame.file):
        # Neither the name nor the line's number outlasts a `#define` that the host adds.
        entry["file"] = _ANY_SOURCE_STRING
        text = " ".join((frame.text or "").split())
        if 0 < len(text) <= _LONGEST_TEXT:
            entry["text"] = _encodable(glob.escape(text))
    if frame and frame.line and "text" not in entry:
        entry["line"] = frame.line
    entry["reason"] = _encodable(finding.message)
    return "\n" + tomlkit.dumps({"suppress": [entry]})


def extended(text: str, findings: Iterable[Finding], directory: str) -> str:
    """A suppression file's text, with an entry added for each finding that it does not cover."""
    text = text.rstrip("\n") + "\n" if text.strip() else f"format = {FORMAT}\n"
    entries = parse(text, "suppressions")
    for finding in findings:
        if not any(entry.matches(finding) for entry in entries):
            addition = _render(finding, directory)
            entries += parse(addition, "suppressions")
            text += addition
    return text
