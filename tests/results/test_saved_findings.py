import json
from dataclasses import replace
from pathlib import Path

import pytest
from support.samples import FAILED_CALL, OVERRUN, RACE, moved, results_of

from clscope.errors import ClscopeError
from clscope.results import baseline, merging, saved
from clscope.results.findings import WorkItem
from clscope.results.run import Problem

STORED = Path(__file__).with_name("stored") / "findings-1.json"


def test_the_stored_format_opens_whole():
    findings = OVERRUN, merging.with_ranks(RACE, [0, 2]), FAILED_CALL
    checks = ("memory", "races", "uninitialized", "barriers", "api")
    assert saved.load(STORED) == results_of(*findings, checks=checks)


def test_only_two_party_findings_have_another_stack():
    single, double = json.loads(saved.to_json(results_of(OVERRUN, RACE)))["findings"]
    assert "other_stack" not in single and double["other_stack"][0]["line"] == 9


def test_a_name_that_is_not_utf8_survives(tmp_path):
    results = results_of(moved(OVERRUN, file="caf\udce9.cl"))
    (tmp_path / "f.json").write_text(saved.to_json(results))
    assert saved.load(tmp_path / "f.json") == results


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "it is empty"),
        ('{"format": 1, "launches": 1, "findi', "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ("[]", "did not write"),
        ('{"format": 1}', "holds no findings"),
        ('{"format": 2, "findings": []}', "has format 2"),
        ('{"format": 1, "launches": "1", "findings": []}', "launches is '1'"),
        ('{"format": 1, "launches": 1, "findings": [{}]}', "findings[0].kind is missing"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, said):
    (tmp_path / "f.json").write_text(text)
    with pytest.raises(ClscopeError, match=r"f\.json") as raised:
        saved.load(tmp_path / "f.json")
    assert said in raised.value.message


def test_merging_adds_counts_and_keeps_the_lowest_work_item_in_either_order():
    low = replace(RACE, work_item=WorkItem((5, 0), (5, 0), (0, 0)))
    swapped = replace(RACE, stack=RACE.other_stack, other_stack=RACE.stack)
    high = replace(swapped, work_item=WorkItem((0, 1), (0, 1), (0, 0)))
    for pair in ((low, high), (high, low)):
        assert merging.merge([results_of(f) for f in pair]).findings == (replace(low, count=2),)


def test_another_caller_or_cause_is_another_finding():
    variants = [RACE, replace(RACE, details={"cause": "fence"}), OVERRUN]
    variants.append(replace(OVERRUN, stack=OVERRUN.stack[:1]))
    assert len(merging.merge([results_of(*variants)]).findings) == 4


def test_one_incomplete_run_makes_the_whole_incomplete():
    for broken in (results_of(ending="unfinished"), results_of(problems=(Problem("died"),))):
        assert merging.merge([results_of(), broken]).exit_status() == 2


def test_a_copy_of_a_known_faulty_line_is_new():
    copy = moved(OVERRUN, line=10)
    changes = baseline.compare(results_of(copy, OVERRUN), results_of(OVERRUN, RACE))
    assert changes == baseline.Changes(new=(copy,), unchanged=(OVERRUN,), fixed=(RACE,))
