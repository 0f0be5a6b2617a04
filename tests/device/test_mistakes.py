import re
import sys
from pathlib import Path

import pytest
from support import build_c_host, check, needs_module

SOURCE = Path(__file__).with_name("hosts") / "mistakes.c"


def expected_words(scenario):
    """For each line of the scenario that must be reported, words of its report."""
    words, current = {}, None
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        if start := re.match(r"SCENARIO\((\w+)\)", line):
            current = start[1]
        elif current == scenario and "// says: " in line:
            words[number] = line.partition("// says: ")[2]
    return words


def assert_explained(run, scenario):
    assert run.stdout == ""
    assert run.kinds == ["api-error"]
    assert {finding["stack"][0]["file"] for finding in run.findings} == {str(SOURCE)}
    reports = {f["stack"][0]["line"]: f"{f['message']} {f['help']}" for f in run.findings}
    expected = expected_words(scenario)
    assert reports.keys() == expected.keys()
    for line, words in expected.items():
        assert words in reports[line]


@pytest.mark.parametrize(
    "scenario",
    [
        *("arguments", "sizes", "memory", "events", "programs", "handles_as_arguments"),
        *("other_contexts", "overlapping_maps", "linked", "suggestions", "unknown_slots"),
    ],
)
def test_a_failing_call_is_a_warning_at_its_line(host, scenario):
    run = check(host("mistakes"), scenario)
    assert_explained(run, scenario)
    assert run.returncode == 0


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-g0", "-s"]])
def test_a_layer_of_the_loader_is_not_taken_for_the_host(host, tmp_path, flags):
    layer = build_c_host(SOURCE.with_name("layer.c"), tmp_path, "-shared", "-fPIC", *flags)
    run = check(host("mistakes"), "memory", env={"OPENCL_LAYERS": layer})
    assert "the layer saw clCreateBuffer" in run.stderr
    assert_explained(run, "memory")
    assert {frame["file"] for f in run.findings for frame in f["stack"]} <= {
        str(SOURCE),
        str(SOURCE.with_name("host.h")),
        str(host("mistakes")),
    }


def test_strict_api_makes_it_an_error(host):
    assert check(host("mistakes"), "events", flags=["--strict-api"]).returncode == 1


def test_without_the_check_calls_fail_silently(host):
    run = check(host("mistakes"), "events", flags=["--checks", "memory"])
    assert (run.returncode, run.findings) == (0, [])


def test_a_released_handle_is_an_error_that_shows_the_release(host):
    run = check(host("mistakes"), "released")
    assert_explained(run, "released")
    assert run.returncode == 1
    for finding in run.findings:
        assert finding["severity"] == "error"
        assert re.search("clRelease|clSVMFree", finding["other_stack"][0]["text"])


def test_device_limits_are_enforced_on_repeated_launches_too(host):
    run = check(host("mistakes"), "limited", flags=["--device-limits", "mobile,local-memory=16K"])
    assert_explained(run, "limited")
    assert [f["count"] for f in run.findings if "local memory" in f["message"]] == [3]


def test_a_python_program_is_shown_its_own_lines(tmp_path):
    needs_module("pyopencl")
    script = tmp_path / "naïve script.py"
    script.write_text(
        "import contextlib, threading, time, numpy, pyopencl as cl\n"
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()\n"
        "context = cl.create_some_context(False)\n"
        "queue, buffer = cl.CommandQueue(context), cl.Buffer(context, 0, 4)\n"
        "def fetch():\n"
        "    cl.enqueue_copy(queue, numpy.zeros(9), buffer)\n"
        "with contextlib.suppress(cl.Error):\n"
        "    fetch()\n"
        "with contextlib.suppress(cl.Error):\n"
        "    cl.Buffer(context, 0, 0)\n"
        "assert not hasattr(cl.Program(context, 'kernel void k() {}').build(), 'other')\n"
    )
    run = check(sys.executable, script)
    stacks = [[(f["file"], f["line"]) for f in finding["stack"]] for finding in run.findings]
    assert sorted(stacks) == [[(str(script), 6), (str(script), 8)], [(str(script), 10)]]
