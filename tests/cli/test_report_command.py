import json

import pytest
from support import clscope
from support.samples import OVERRUN, RACE, moved, results_of

from clscope.results import saved
from clscope.results.merging import with_ranks


@pytest.fixture
def report(tmp_path):
    def run(*arguments, **files):
        for name, results in files.items():
            (tmp_path / f"{name}.json").write_text(saved.to_json(results))
        return clscope("report", *arguments, cwd=tmp_path)

    return run


def test_ranks_are_merged_into_any_view(report, tmp_path):
    files = {f"r{n}": results_of(with_ranks(OVERRUN, [n]), ranks=(n,)) for n in range(3)}
    files["r3"] = results_of(ranks=(3,))
    outputs = ["--json", "all.json", "--sarif", "all.sarif", "--html", "all.html"]
    run = report(*(f"{name}.json" for name in files), "r0.json", *outputs, **files)
    assert run.returncode == 1
    assert run.stdout.count("error[") == 1
    assert "1 error in 8 launches of 2 kernels on ranks 0-3" in run.stdout
    for text in (run.stdout, *((tmp_path / f"all.{x}").read_text() for x in ("sarif", "html"))):
        assert "seen 51 times in this run, on ranks 0-2" in text
    assert json.loads((tmp_path / "all.json").read_text())["findings"][0]["ranks"] == [0, 1, 2]


def test_only_new_errors_fail_against_a_baseline(report):
    old, edited = results_of(OVERRUN), moved(OVERRUN, line=450)
    same = report("a.json", "--baseline", "old.json", a=results_of(edited), old=old)
    assert same.returncode == 0 and "0 new, 1 unchanged, 0 fixed" in same.stdout
    worse = report("a.json", "--baseline", "old.json", a=results_of(RACE))
    assert worse.returncode == 1 and "1 new, 0 unchanged, 1 fixed" in worse.stdout


def test_suppressions_can_be_made_and_applied_afterwards(report):
    assert report("a.json", "--gen-suppressions", "s.toml", a=results_of(RACE)).returncode == 1
    run = report("a.json", "--suppressions", "s.toml")
    assert run.returncode == 0 and "1 finding suppressed" in run.stdout


def test_an_unfinished_run_is_no_pass(report):
    run = report("a.json", a=results_of(ending="unfinished"))
    assert run.returncode == 2 and "before the program had ended" in run.stdout


def test_an_input_is_not_overwritten(report, tmp_path):
    run = report("--html", "a.json", "a.json", a=results_of(RACE))
    assert run.returncode == 2 and saved.load(tmp_path / "a.json").findings == (RACE,)


def test_other_json_is_refused(report, tmp_path):
    (tmp_path / "package.json").write_text('{"name": "x"}')
    run = report("package.json")
    assert run.returncode == 2 and "package.json is not a file of results" in run.stderr
