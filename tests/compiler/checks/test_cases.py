"""Each case gives exactly the kind of finding that it expects, however the kernel is compiled."""

from pathlib import Path

import pytest
from support.kernels import FORMS, Case

from clscope.compiler.build import BuildError

CASES = [Case(path) for path in sorted((Path(__file__).parents[2] / "cases").glob("*.cl"))]


def cases(wanted):
    chosen = [case for case in CASES if wanted(case.expected)]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.path.stem)


@cases(lambda expected: expected not in ("clean", "build-error"))
@pytest.mark.parametrize("form", FORMS)
def test_a_bug_is_found_at_its_line_and_alone(case, form):
    run = case.run(**FORMS[form])
    assert set(run.kinds) == {case.expected}
    assert run.lines & case.marked
    assert all(finding.help for finding in run.findings)
    assert run.completed


@cases(lambda expected: expected == "clean")
@pytest.mark.parametrize("form", [*FORMS, "unchecked"])
def test_a_correct_kernel_raises_no_alarm_and_computes_the_right_result(case, form):
    run = case.run(**FORMS.get(form, {"checks": (), "specialise": "always"}))
    assert run.findings == []
    for position, total in case.sums().items():
        assert sum(run.arrays[position].tolist()) == pytest.approx(total, rel=1e-6)


@cases(lambda expected: expected == "build-error")
def test_a_build_error_names_its_line(case):
    with pytest.raises(BuildError) as error:
        case.run()
    assert any(f":{line}:" in error.value.log for line in case.marked)
