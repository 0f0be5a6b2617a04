"""The JSON file of a run's findings."""

import json
from dataclasses import replace
from typing import Any

from clscope import records
from clscope.errors import ClscopeError
from clscope.files import StrPath
from clscope.results import documents
from clscope.results.merging import with_ranks
from clscope.results.run import Results

FORMAT = 1
KIND = "findings"


def to_json(results: Results) -> str:
    data = {"format": FORMAT, "kind": KIND} | records.to_data(results)
    for finding in data["findings"]:
        if not (finding["other_stack"] or finding["other_work_item"] or finding["other_label"]):
            for key in ("other_stack", "other_label", "other_work_item", "other_access"):
                if not finding[key]:
                    del finding[key]
        if not finding["macros"]:
            del finding["macros"]
    return json.dumps(data, indent=2) + "\n"


def kind_of(data: dict[str, Any]) -> str:
    return str(data.get("kind", KIND if "findings" in data else "unknown"))


def from_data(data: dict[str, Any], path: StrPath) -> Results:
    if kind_of(data) != KIND:
        raise ClscopeError(f"{path} holds no findings", "save them with: clscope check --json FILE")
    documents.require_format(data.get("format"), FORMAT, path)
    try:
        results = records.from_data(Results, data)
        findings = tuple(
            with_ranks(finding, records.from_data(tuple[int, ...], raw.get("ranks", []), "ranks"))
            for finding, raw in zip(results.findings, data["findings"], strict=True)
        )
    except records.RecordError as error:
        raise ClscopeError(f"{path}: {error.message}") from None
    for finding in findings:
        if finding.severity not in ("error", "warning"):
            raise ClscopeError(f"{path}: severity {finding.severity!r:.40} is not error or warning")
    return replace(results, findings=findings)


def load(path: StrPath) -> Results:
    return from_data(documents.read_json(path), path)
