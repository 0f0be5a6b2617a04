"""An application's suite must fail on a wrong result, a silent fall-back or a bug gone missing."""

import math
from dataclasses import replace
from pathlib import Path

import pytest

from clscope import Finding, Frame, Results
from suites import __main__ as runner
from suites import known, running
from suites.applications import judging, packages
from suites.applications.catalogue import APPLICATIONS
from suites.applications.comparison import absolute, compare, comparisons_in, mean, relative
from suites.applications.drivers import x264
from suites.model import Job, SuiteError

JOB = Job("app", (), Path(), 1, judging.judge_steps)
CLEAN = Results(launches=1, findings=(), kernels=("blur",))


def finding(line=1, text="", kind="data-race", kernel="blur", severity="error"):
    return Finding(kind, kernel, "", 1, (Frame(kernel, "a.cl", line, 1, text),), severity=severity)


PAD = finding(35, "    write_imagef(dst, loc, pixel);", "out-of-bounds-write", "pad")


@pytest.fixture
def output(capsys):
    """What a driver prints for one step that agrees."""
    print("The application's own line")
    compare("step", "blur", [1, 2], [1, 2])
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("result", "reference", "tolerance", "measure", "verdict"),
    [
        ([1, 3], [1, 2], 1, absolute, "pass"),
        ([1, 4], [1, 2], 1, absolute, "fail"),
        ([1, 4], [1, 2], 1, mean, "pass"),
        ([1, 101], [1, 100], 0.01, relative, "pass"),
        ([1, 102], [1, 100], 0.01, relative, "fail"),
        ([1, math.nan], [1, 2], 1, absolute, "fail"),
        ([2], [2, 2], 1, absolute, "fail"),
        ([0, 0], [0, 0], 1, absolute, "fail"),
        ([], [], 1, absolute, "fail"),
    ],
)
def test_a_step_is_compared(capsys, result, reference, tolerance, measure, verdict):
    compare("step", "blur", result, reference, tolerance, measure)
    assert judging.judge_steps(JOB, capsys.readouterr().out, 0) == {"app step": verdict}


def test_the_applications_own_output_is_passed_over(output):
    assert [step.step for step in comparisons_in(output)] == ["step"]


def test_a_driver_that_dies_or_compares_nothing_has_crashed(output):
    assert judging.judge_steps(JOB, output, 1) == {"app step": "pass", "app": "crash"}
    assert judging.judge_steps(JOB, "", 0) == {"app": "crash"}


@pytest.mark.parametrize(
    ("changes", "may_have_errors", "failures"),
    [
        ({}, False, []),
        ({"launches": 0}, True, ["app launches a kernel"]),
        ({"kernels": ("benchmark",)}, True, ["app step launches blur"]),
        ({"findings": (finding(),)}, False, ["app has no error"]),
        ({"findings": (finding(severity="warning"),)}, False, []),
        ({"findings": [finding(line) for line in range(1, 16)]}, True, []),
        ({"findings": [finding(n) for n in range(1, 17)]}, True, ["app shows at most 15 reports"]),
        ({"findings": [finding(kernel=f"k{n}") for n in range(16)]}, True, []),
        ({"build_failures": ("a.cl:1:2: error: no\n",)}, True, ["app build: no"]),
    ],
)
def test_the_run_is_judged(output, changes, may_have_errors, failures):
    results = replace(CLEAN, **changes)
    verdicts = judging.judge_results(JOB, output, results, may_have_errors=may_have_errors)
    assert [name for name, verdict in verdicts.items() if verdict != "pass"] == failures


def test_an_explanation_covers_only_its_own_line_and_kernel():
    ffmpeg = known.Known("ffmpeg")
    assert ffmpeg.why_found("ffmpeg", PAD)
    assert not ffmpeg.why_found("ffmpeg", replace(PAD, kernel="overlay"))
    assert not ffmpeg.why_found("ffmpeg", replace(PAD, stack=finding(text="p[0] = 1;").stack))


def test_a_harmless_race_is_not_explained_as_an_error():
    race = finding(text="current.f_val = *addr;", kernel="histogram64")
    assert known.Known("lightgbm").why_found("lightgbm", replace(race, severity="warning"))
    assert not known.Known("lightgbm").why_found("lightgbm", race)


@pytest.mark.parametrize(
    ("findings", "is_missed"),
    [((PAD,), False), ((), True), ((replace(PAD, severity="warning"),), True)],
)
def test_a_true_bug_must_stay_an_error(capsys, findings, is_missed):
    checked = running.Checked({}, findings, ())
    runner.Report("ffmpeg").add(replace(JOB, name="ffmpeg"), checked, {})
    lines = capsys.readouterr().out.splitlines()
    unexplained = [line for line in lines if line.startswith("UNEXPLAINED")]
    assert any("multiple of 16" in line for line in unexplained) == is_missed


@pytest.mark.parametrize("path", sorted(known.FOLDER.iterdir()), ids=lambda path: path.name)
def test_each_file_of_explanations_is_that_of_a_suite(path):
    assert path.stem in runner.SUITES
    assert known.Known(path.stem).findings


@pytest.mark.parametrize("application", APPLICATIONS, ids=lambda application: application.name)
def test_an_application_has_a_driver_and_narrow_explanations(application):
    assert Path(x264.__file__).with_name(f"{application.name}.py").exists()
    for entry in known.Known(application.name).findings:
        assert "*" not in entry.kind and "*" not in entry.kernels
        assert entry.lines or "*" not in entry.functions or entry.kind == "barrier-divergence"


def test_x264_may_not_give_up_on_opencl():
    enabled = "x264 [info]: OpenCL acceleration enabled with a device\n"
    assert x264.is_accelerated(enabled)
    assert not x264.is_accelerated(enabled + "x264 [warning]: OpenCL: Compilation failed\n")
    assert not x264.is_accelerated("x264 [info]: kb/s:1\n")


def test_a_missing_program_names_its_package(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert runner.main(["darktable", "--folder", str(tmp_path)]) == 2
    assert "darktable-cli is not installed (Debian package darktable)" in capsys.readouterr().err
    with pytest.raises(SuiteError, match="micromamba is not installed"):
        packages.CondaForge("gromacs", "1", "*").provide(tmp_path)
