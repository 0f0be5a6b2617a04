"""Which findings make one report, and the limits on both."""

from dataclasses import replace

import pytest
from support.samples import FAILED_CALL, OVERRUN, RACE, moved, results_of

from clscope.launcher.collector import MOST_VARIANTS, Collector
from clscope.results import messages
from clscope.results.findings import Frame
from clscope.results.merging import merge
from clscope.results.reports import report_counts, reports

HARMLESS = replace(RACE, severity="warning")


def called_from(line, finding=OVERRUN):
    return replace(finding, stack=(finding.stack[0], replace(finding.stack[1], line=line)))


def built(digit, line):
    return moved(OVERRUN, file=f"program-{str(digit) * 8}.cl", line=line)


def sizes(*findings):
    return [len(report.findings) for report in reports(findings)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OVERRUN, called_from(700)),
        (OVERRUN, replace(OVERRUN, kernel="another")),
        (OVERRUN, moved(OVERRUN, function="step_photon_double")),
        (built(1, 10), built(2, 13)),
        (
            replace(HARMLESS, details={"cause": "seed-read", "reason": "missing-barrier"}),
            replace(HARMLESS, details={"cause": "seed-read", "reason": "different-groups"}),
        ),
        (RACE, replace(RACE, stack=RACE.other_stack, other_stack=RACE.stack)),
        (FAILED_CALL, replace(FAILED_CALL, message=FAILED_CALL.message.replace("8", "16"))),
    ],
)
def test_findings_of_one_cause_make_one_report(first, second):
    assert sizes(first, second) == [2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (OVERRUN, moved(OVERRUN, line=445)),
        (OVERRUN, moved(OVERRUN, column=5)),
        (OVERRUN, moved(OVERRUN, file="other.cl")),
        (OVERRUN, replace(OVERRUN, severity="warning")),
        (OVERRUN, replace(OVERRUN, details={"cause": "row"})),
        (built(1, 10), built(1, 13)),
        (built(1, 10), moved(built(2, 10), text="    mediaid = media[0];")),
        (built(1, 10), moved(built(2, 10), function="another")),
        (RACE, replace(RACE, details=RACE.details | {"reason": "different-groups"})),
        (RACE, replace(RACE, other_stack=(replace(RACE.other_stack[0], line=10),))),
        (FAILED_CALL, replace(FAILED_CALL, message="clSetKernelArg: the value is null")),
        (moved(OVERRUN, line=0), called_from(700, moved(OVERRUN, line=0))),
        (replace(OVERRUN, stack=()), replace(OVERRUN, stack=(), kernel="another")),
    ],
)
def test_different_faults_stay_apart(first, second):
    assert sizes(first, second) == [1, 1]


def test_lines_that_read_the_same_pair_up_across_builds():
    found = reports([built(1, 10), built(1, 20), built(2, 13), built(2, 23)])
    assert [[f.stack[0].line for f in each.findings] for each in found] == [[10, 13], [20, 23]]


def collected(findings, max_findings):
    collector = Collector(results_of(), max_findings=max_findings)
    for finding in findings:
        collector.add(messages.Found(finding))
    return collector.results()


def test_the_limit_counts_reports():
    elsewhere = moved(OVERRUN, line=1)
    findings = [OVERRUN, elsewhere, called_from(1), called_from(1, elsewhere), FAILED_CALL]
    results = collected(findings, 1)
    assert results.findings == (OVERRUN, called_from(1), FAILED_CALL)
    assert (results.errors, results.omitted_errors) == (4, 2)
    assert report_counts(results) == report_counts(merge([results, results])) == (2, 1)


@pytest.mark.parametrize(("limit", "omitted"), [(100, 3), (MOST_VARIANTS + 1, 2), (0, 0)])
def test_one_report_keeps_a_bounded_number_of_findings(limit, omitted):
    results = collected(map(called_from, range(1, MOST_VARIANTS + 4)), limit)
    assert (results.errors, results.omitted_errors) == (MOST_VARIANTS + 3, omitted)
    assert report_counts(results) == (1, 0)


def test_omitted_findings_count_when_their_report_is_suppressed_later():
    assert report_counts(results_of(omitted_errors=3, omitted_error_variants=3)) == (1, 0)


def test_calls_from_a_stripped_binary_are_told_apart_by_offset():
    first, second = (replace(FAILED_CALL, stack=(Frame("", "app", 0, offset=n),)) for n in (8, 9))
    assert sizes(first, second, first) == [2, 1]
