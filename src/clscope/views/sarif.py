"""Findings as SARIF 2.1.0, for editors and within the rules of GitHub's code scanning."""

import gzip
import hashlib
import json
import os
import re
from collections import Counter
from dataclasses import replace
from importlib.metadata import version

from clscope.results.baseline import Changes, fingerprint
from clscope.results.findings import Finding, Frame, Stack
from clscope.results.host_frames import caller_of_library
from clscope.results.reports import Report
from clscope.results.run import Results
from clscope.views import variants, wording
from clscope.views.sarif_locations import ROOT_ID, Json, Repository
from clscope.views.sarif_rules import rule
from clscope.views.text import counted, printable

# GitHub rejects a file that is past either of these.
MOST_RESULTS = 25_000
LARGEST_GZIPPED = 10_000_000

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MOST_FRAMES = 100
_MOST_OTHER_STACKS = 20
_LONGEST_TEXT = 10_000


def _escaped(text: str) -> str:
    """Keeps text from being read as a placeholder (section 3.11.5) or a link (3.11.6).

    Brackets have an escape only inside a link, so elsewhere "](" is split by a space.
    """
    text = printable(text[:_LONGEST_TEXT])
    return text.replace("{", "{{").replace("}", "}}").replace("](", "] (")


def _link(frame: Frame, location_id: int) -> str:
    name = os.path.basename(frame.file)
    text = _escaped(
        f"{name}:{frame.line}" if frame.line > 0 else wording.place(replace(frame, file=name))
    )
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return f"[{escaped}]({location_id})"


def _location(frame: Frame, repository: Repository, label: str = "") -> Json:
    location: Json = {}
    if frame.file:
        location["physicalLocation"] = repository.physical_location(frame)
    if frame.function:
        location["logicalLocations"] = [{"name": printable(frame.function), "kind": "function"}]
    if label:
        location["message"] = {"text": _escaped(label)}
    return location


def _stack(stack: Stack, title: str, repository: Repository) -> Json:
    frames = [{"location": _location(frame, repository)} for frame in stack[:_MOST_FRAMES]]
    return {"message": {"text": title}, "frames": frames}


def _related(finding: Finding, anchor: Frame, repository: Repository) -> list[tuple[Frame, str]]:
    """The other places that a finding speaks of, each with its label."""
    stacks = [(finding.other_stack[:1], finding.other_label or "the other party")]
    stacks += [((line,), wording.in_macro(line)) for line in finding.macros]
    for stack, verb in (
        (finding.object.created_at if finding.object else (), "created"),
        (finding.launch.host_stack if finding.launch else (), "launched"),
    ):
        stacks.append((stack, f"{verb} here"))
        if caller_of_library(stack) and repository.best(stack) != stack[0]:
            stacks.append((stack[:1], f"{verb} by this library call"))
    if finding.stack and finding.stack[0] != anchor:
        stacks.insert(0, (finding.stack[:1], "it happens here"))
    return [(frame, label) for stack, label in stacks if (frame := repository.best(stack))]


def _sentences(finding: Finding) -> list[str]:
    """The lines of a result's message, less the host's call stacks, which follow as links."""
    if finding.object:
        finding = replace(finding, object=replace(finding.object, created_at=()))
    if finding.launch:
        finding = replace(finding, launch=replace(finding.launch, host_stack=()))
    sentences = [finding.message or finding.kind, finding.label, *wording.facts(finding)]
    if finding.help:
        sentences.append(f"help: {finding.help}")
    return [_escaped(sentence) for sentence in sentences if sentence]


def _result(report: Report, anchor: Frame, repository: Repository) -> Json:
    finding = variants.summed(report)
    related = list(enumerate(_related(finding, anchor, repository), 1))
    # GitHub shows a related location only if the message links to it.
    links = [f"{_escaped(label)}: {_link(frame, number)}" for number, (frame, label) in related]
    stacks = [(finding.stack, "calls"), (finding.other_stack, "calls of the other party")]
    others = dict.fromkeys(each.stack for each in report.findings if each.stack != finding.stack)
    stacks += [(stack, "other calls") for stack in list(others)[:_MOST_OTHER_STACKS]]
    return {
        "ruleId": finding.kind,
        "level": "error" if finding.severity == "error" else "warning",
        "message": {"text": "\n".join([*_sentences(finding), *links])},
        "locations": [_location(anchor, repository, finding.label)],
        "relatedLocations": [
            {"id": number} | _location(frame, repository, label)
            for number, (frame, label) in related
        ],
        "stacks": [_stack(stack, title, repository) for stack, title in stacks if stack],
        "occurrenceCount": max(1, finding.count),
    }


def _digest(finding: Finding) -> str:
    return hashlib.sha256(ascii(fingerprint(finding)).encode()).hexdigest()[:32]


def _results(
    reports: list[tuple[Report, bool]], kinds: list[str], has_baseline: bool, repository: Repository
) -> list[Json]:
    repeats: Counter[str] = Counter()
    taken: set[tuple[str, str, int]] = set()
    entries = []
    for report, is_new in reports:
        finding = report.first
        anchor = repository.anchor(finding)
        digest = min(map(_digest, report.findings))  # The same, whichever of them came first.
        repeats[digest] += 1
        own = f"{digest}:{repeats[digest]}"
        # GitHub reads only the line's hash, and would take two that share it for one alert.
        place = (finding.kind, anchor.file, anchor.line)
        line_hash = None if place in taken else repository.line_hash(anchor)
        taken.add(place)
        entry = _result(report, anchor, repository) | {
            "ruleIndex": kinds.index(finding.kind),
            "partialFingerprints": {"clscope/v1": own, "primaryLocationLineHash": line_hash or own},
        }
        if has_baseline:
            entry["baselineState"] = "new" if is_new else "unchanged"
        entries.append(entry)
    return entries


def _invocation(results: Results, left_out: int) -> Json:
    notices = [("error", problem.message) for problem in wording.problems(results)]
    notices += [("error", f"a program failed to build:\n{log}") for log in results.build_failures]
    if left_out:
        notices.append(
            ("warning", f"{counted(left_out, 'finding')} left out, to fit code scanning")
        )
    notices += [
        ("note", remark) for remark in (*wording.remarks(results), wording.summary(results))
    ]
    return {
        "executionSuccessful": results.complete,
        "toolExecutionNotifications": [
            {"level": level, "message": {"text": _escaped(text)}} for level, text in notices
        ],
    }


def _log(results: Results, changes: Changes | None, max_results: int) -> str:
    """The SARIF log, with at most `max_results` results. Warnings are left out before errors."""
    reports = variants.against_baseline(results, changes)
    if len(reports) > max_results:
        reports = sorted(reports, key=lambda pair: pair[0].first.severity != "error")[:max_results]
    left_out = len(results.findings) - sum(len(report.findings) for report, _ in reports)
    repository = Repository(results)
    kinds = list(dict.fromkeys(report.first.kind for report, _ in reports))
    driver = {"name": "clscope", "version": version("clscope"), "rules": list(map(rule, kinds))}
    run = {
        "tool": {"driver": driver},
        "invocations": [_invocation(results, left_out)],
        "originalUriBaseIds": {ROOT_ID: {"uri": repository.root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": _results(reports, kinds, changes is not None, repository),
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def render(results: Results, changes: Changes | None = None) -> str:
    max_results = min(len(results.findings), MOST_RESULTS)
    text = _log(results, changes, max_results)
    while max_results and len(gzip.compress(text.encode(), compresslevel=6)) > LARGEST_GZIPPED:
        max_results //= 2
        text = _log(results, changes, max_results)
    return text
