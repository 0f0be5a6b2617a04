"""Findings as SARIF 2.1.0, for code scanning and editors."""

import hashlib
import json
import os
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from clscope.results.baseline import Changes, fingerprint
from clscope.results.findings import Finding, Frame, Stack
from clscope.results.kinds import KINDS
from clscope.results.merging import identity
from clscope.results.run import Results
from clscope.views import wording
from clscope.views.excerpt import marked_range
from clscope.views.text import printable

Json = dict[str, Any]

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"
_LONGEST_SNIPPET = 1000


def _repository(directory: str) -> Path:
    """The top of the repository that the program ran in, or else its directory."""
    start = Path(os.path.abspath(directory))
    return next((f for f in (start, *start.parents) if os.path.exists(f / ".git")), start)


def _message(text: str) -> Json:
    # Single braces would be placeholders (section 3.11.5).
    return {"text": printable(text).replace("{", "{{").replace("}", "}}")}


def _artifact(file: str, root: Path) -> Json:
    path = Path(os.path.normpath(root / file))
    if not path.is_relative_to(root):
        path = Path(os.path.realpath(path))
    if not path.is_relative_to(root):
        return {"uri": path.as_uri()}
    return {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": _ROOT}


def _region(frame: Frame) -> Json:
    region: Json = {"startLine": frame.line}
    if frame.text and not frame.text.isspace():
        start, end = marked_range(frame)
        snippet = printable(frame.text[start:end][:_LONGEST_SNIPPET])
        region |= {"startColumn": start + 1, "endColumn": end + 1, "snippet": {"text": snippet}}
    elif frame.column > 0:
        region["startColumn"] = frame.column
    return region


def _location(frame: Frame, root: Path, label: str = "") -> Json:
    location: Json = {}
    if frame.file:
        location["physicalLocation"] = {"artifactLocation": _artifact(frame.file, root)}
        if frame.line > 0:
            location["physicalLocation"]["region"] = _region(frame)
    if frame.function:
        location["logicalLocations"] = [{"name": printable(frame.function), "kind": "function"}]
    if label:
        location["message"] = _message(label)
    return location


def _stack(stack: Stack, title: str, root: Path) -> Json:
    return {"message": _message(title), "frames": [{"location": _location(f, root)} for f in stack]}


def _result(finding: Finding, root: Path) -> Json:
    sentences = [finding.message, finding.label, *wording.facts(finding)]
    sentences.append(finding.help and f"help: {finding.help}")
    related = [
        (finding.other_stack, finding.other_label or "the other party"),
        (finding.object.created_at if finding.object else (), "created here"),
        (finding.launch.host_stack if finding.launch else (), "launched here"),
    ]
    stacks = [(finding.stack, "calls"), (finding.other_stack, "calls of the other party")]
    return {
        "ruleId": finding.kind,
        "level": "error" if finding.severity == "error" else "warning",
        "message": _message("\n".join(filter(None, sentences))),
        "locations": [_location(frame, root, finding.label) for frame in finding.stack[:1]],
        "relatedLocations": [
            {"id": number} | _location(stack[0], root, label)
            for number, (stack, label) in enumerate(related, 1)
            if stack
        ],
        "stacks": [_stack(stack, title, root) for stack, title in stacks if stack],
        "occurrenceCount": max(1, finding.count),
    }


def _invocation(results: Results) -> Json:
    notices = [("error", problem.message) for problem in wording.problems(results)]
    notices += [("error", f"a program failed to build:\n{log}") for log in results.build_failures]
    notices += [
        ("note", remark) for remark in (*wording.remarks(results), wording.summary(results))
    ]
    return {
        "executionSuccessful": results.complete,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)} for level, text in notices
        ],
    }


def render(results: Results, changes: Changes | None = None) -> str:
    root = _repository(results.directory)
    kinds = list(dict.fromkeys(finding.kind for finding in results.findings))
    new = set(map(identity, changes.new)) if changes else None
    entries = []
    repeats: Counter[str] = Counter()
    for finding in results.findings:
        digest = hashlib.sha256(ascii(fingerprint(finding)).encode()).hexdigest()[:32]
        repeats[digest] += 1
        entry = _result(finding, root) | {
            "ruleIndex": kinds.index(finding.kind),
            "partialFingerprints": {"clscope/v1": f"{digest}:{repeats[digest]}"},
        }
        if new is not None:
            entry["baselineState"] = "new" if identity(finding) in new else "unchanged"
        entries.append(entry)
    rules = [{"id": kind, "shortDescription": _message(KINDS.get(kind, kind))} for kind in kinds]
    run = {
        "tool": {"driver": {"name": "clscope", "version": version("clscope"), "rules": rules}},
        "invocations": [_invocation(results)],
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": entries,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
