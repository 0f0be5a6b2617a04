"""`clscope profile --device`, against the program's own events."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import build_c_host, clscope, intel_runtime, pocl_runtime
from support.browser import open_page
from support.profiles import line_of

from clscope.profiles import file
from clscope.profiles.model import hot_lines

HOST = Path(__file__).with_name("timed.c")
RUNTIMES = {"pocl": pocl_runtime, "intel": intel_runtime}


def line(mark):
    return line_of(HOST.read_text(), f"// {mark}\n".rstrip())


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    host = build_c_host(HOST, tmp_path_factory.mktemp("host"))

    def run(scenario, *flags, device="pocl", status=0):
        folder = tmp_path_factory.mktemp("profile")
        RUNTIMES[device or "pocl"]()
        flags += ("--json", "p.json", *(("--device", device) if device else ()))
        done = clscope("profile", *flags, "--", host, scenario, cwd=folder)
        assert done.returncode == status, done.stdout + done.stderr
        profile = file.load(folder / "p.json")
        return SimpleNamespace(done=done, folder=folder, profile=profile, host=profile.host)

    return run


@pytest.fixture(scope="module", params=RUNTIMES)
def timed(request, profiled):
    return profiled("own_times", "--trace", "t.json", "--html", "p.html", device=request.param)


def test_the_totals_are_those_of_the_programs_events(timed):
    launching, writing = (int(word) / 1e9 for word in timed.done.stdout.split())
    (launches,) = timed.host.launches
    assert (launches.kernel, launches.count, launches.local_size) == ("k", 6, (64,))
    assert (launches.seconds, launches.called_at.line) == (launching, line("launch"))
    (write,) = [each for each in timed.host.transfers if "Write" in each.command]
    assert (write.seconds, write.bytes, write.called_at.line) == (writing, 1 << 20, line("write"))
    assert "the tables lack" not in timed.done.stderr
    assert timed.host.device and timed.host.device in timed.done.stderr


def test_the_samples_are_on_the_line_that_divides(timed):
    hottest = hot_lines(timed.profile)[0]
    divides = line_of(HOST.read_text(), "sqrt(v)")
    assert (Path(hottest.file), hottest.line, hottest.function) == (HOST, divides, "mixed")
    assert hottest.samples > timed.profile.total_samples / 2
    code = [each for function in timed.profile.functions for each in function.instructions]
    assert {each.frames[0].line for each in code if each.samples and each.frames} >= {divides}
    assert not any("emutls" in each.note for each in code), "it is not the vendor's plain code"


def assert_waits_and_gaps(host):
    finish = next(each for each in host.waits if each.command == "clFinish")
    assert (finish.count, finish.called_at.line) == (1, line("finish"))
    (gap,) = [each for each in host.idle if each.command == "clEnqueueReadBuffer"]
    assert gap.seconds >= 0.05
    last = [each for each in host.timeline if each.category == "launch"][-1]
    wait = next(each for each in host.timeline if each.name == "clFinish")
    assert last.start + last.duration <= wait.start + wait.duration + 100_000


def test_waits_and_gaps(timed):
    assert_waits_and_gaps(timed.host)


def test_waits_and_gaps_on_our_own_device(profiled):
    run = profiled("own_times", device=None)
    assert_waits_and_gaps(run.host)
    assert run.host.launches[0].called_at.line == line("launch")


def test_our_own_device_has_one_row_for_each_call(profiled):
    (writes,) = profiled("wasteful", device=None).host.transfers
    assert (writes.count, writes.called_at) == (72, None)


def test_the_trace_and_the_page_have_each_stage(timed):
    events = json.loads((timed.folder / "t.json").read_text())["traceEvents"]
    begun, ended = ({(e["id"], e["cat"]) for e in events if e["ph"] == phase} for phase in "be")
    assert begun == ended and {stage for _, stage in begun} == {"queued", "submitted"}
    with open_page(timed.folder / "p.html") as page:
        page.click("[data-view=host]")
        text = page.inner_text("#host-view")
    for words in ("Queued", "Submitted", "Host waits", "Device idle", f"timed.c:{line('finish')}"):
        assert words in text


def test_hints_and_a_baseline(profiled):
    run = profiled("wasteful", "--no-samples")
    unchanged = [(each.called_at.line, each.unchanged) for each in run.host.transfers]
    assert [pair for pair in unchanged if pair[1]] == [(line("unchanged"), 23)]
    assert sum(each.repeats for each in run.host.builds) == 2
    (wait,) = run.host.waits
    assert wait.called_at.line == line("blocking") and 0 < wait.avoidable_seconds <= wait.seconds
    assert f"blocking-in-loop at timed.c:{line('blocking')}, saves up to" in run.done.stderr
    assert not run.profile.total_samples and "samples" not in run.done.stderr
    flags = "--baseline", "p.json", "--html", "p.html"
    again = clscope("report", "p.json", *flags, cwd=run.folder)
    assert "time in waits" in again.stdout and "Where the host waited" in again.stdout
    with open_page(run.folder / "p.html") as page:
        assert page.is_visible("#kernels")


@pytest.mark.parametrize("device", RUNTIMES)
def test_threads_and_a_command_that_never_runs(profiled, device):
    run = profiled("threads", "--no-samples", "--launch", "1-10", device=device)
    assert sum(each.count for each in run.host.launches) == 14_002
    assert [kernel.launches for kernel in run.profile.kernels] == [10]
    assert "the tables lack 1 command" in run.done.stderr


def test_a_program_that_crashes_keeps_its_profile(profiled):
    run = profiled("crashes", status=134)
    assert "SIGABRT" in run.done.stderr and run.host.launches[0].local_size == ()


def test_launches_in_step_with_the_tick_get_a_warning(profiled):
    warnings = profiled("paced").done.stderr
    assert "the shares of lines in `k` are unreliable" in warnings and "briefly" not in warnings
    assert "unreliable" not in profiled("paced", "--no-samples").done.stderr


def test_a_python_host_has_its_lines_and_its_kernels_file(tmp_path):
    pocl_runtime()
    program = sys.executable, HOST.with_name("transposes.py")
    done = clscope("profile", "--device", "pocl", "--json", "p.json", "--", *program, cwd=tmp_path)
    assert done.stdout == "naive True\ntiled True\npadded True\n"
    profile = file.load(tmp_path / "p.json")
    assert {Path(each.called_at.file).name for each in profile.host.launches} == {"transposes.py"}
    assert {(Path(each.file).name, each.line > 0) for each in profile.kernels} == {
        ("transpose.cl", True)
    }


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--device", "pocl", "--counts"), "--counts is for clscope's own device"),
        (("--no-samples",), "needs --device"),
        (("--device", "absent"), "there is no device"),
        (("--device", "pocl"), "launched nothing on pocl"),
    ],
)
def test_what_cannot_be_profiled_is_refused(flags, words):
    pocl_runtime()
    done = clscope("profile", *flags, "--", "true")
    assert done.returncode == 2 and words in done.stderr
