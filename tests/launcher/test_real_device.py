"""`clscope check --device`, as a user meets it, on Intel's CPU runtime."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import build_c_host, check, clscope, intel_runtime, vendors_folder
from support.scripted import line_of, running, wait_until

import clscope as api

TESTS = Path(__file__).parents[1]
ON_INTEL = ["--device", "intel"]
PRELUDE = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue, device = cl.CommandQueue(context), context.devices[0]
def build(source, options=""): return cl.Program(context, source).build(options)
def unset(count): return cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * count)
def read(buffer):
    cl.enqueue_copy(queue, array := np.empty(buffer.size // 4, "i4"), buffer)
    return array
"""


@pytest.fixture(autouse=True)
def _needs_intel():
    intel_runtime()


def script(text):
    return sys.executable, "-c", PRELUDE + text


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """The environment in which Intel's runtime has a fault: see faulty_driver.c."""
    folder = tmp_path_factory.mktemp("faulty")
    flags = "-shared", "-fPIC", "-Wl,-Bsymbolic", f'-DRUNTIME="{intel_runtime()}"'
    library = build_c_host(TESTS / "support/faulty_driver.c", folder, *flags, name="faulty.so")
    vendors = vendors_folder(folder / "vendors", library)
    return lambda fault: {"OCL_ICD_VENDORS": vendors, "FAULT": fault}


def test_the_program_sees_the_real_device(tmp_path):
    program = script("print(device.name, device.vendor, device.type, device.local_mem_size)")
    environment = {"OCL_ICD_VENDORS": vendors_folder(tmp_path, intel_runtime())}
    plain = subprocess.run(program, env=environment, capture_output=True, text=True, check=True)
    run = check(*program, flags=ON_INTEL)
    assert (run.stdout, run.saved["fallback_launches"]) == (plain.stdout, 0)
    assert "intel" in run.saved["device"]


def test_buffers_and_their_unset_bytes_pass_between_the_device_the_cpu_and_the_host():
    text = '''
program = build("""global int calls;
kernel void half_of(global int *p) { p[2 * get_global_id(0)] = 1; }
kernel void on_cpu(global int *p) { p[0] += ++calls; }
kernel void sum(global int *p, int n) { for (int k = 1; k < n; k++) p[0] += p[k]; }
""", "-cl-std=CL3.0")
a, b, total = unset(8), unset(8), program.sum
program.half_of(queue, (4,), None, a)
cl.enqueue_copy(queue, b, a)
cl.enqueue_fill_buffer(queue, b, np.int32(10), 4, 4)
cl.enqueue_copy(queue, b, np.int32([100]), dst_offset=12)
program.on_cpu(queue, (1,), None, b)
total(queue, (1,), None, b, np.int32(5))
print(read(b)[0])
total(queue, (1,), None, b, np.int32(6))
'''
    run = check(*script(text), flags=ON_INTEL)
    (finding,) = run.findings
    assert (run.stdout, finding["kind"]) == ("114\n", "uninitialized")
    assert (finding["launch"]["number"], run.saved["fallback_launches"]) == (4, 1)
    assert "`on_cpu` was checked on the CPU (1 launch), because it" in run.stderr


@pytest.fixture(scope="module")
def correct_host(tmp_path_factory):
    return build_c_host(TESTS / "device/hosts/correct.c", tmp_path_factory.mktemp("correct"))


@pytest.mark.parametrize(
    "scenario",
    [
        *("rectangles", "fills_and_sub_buffers", "maps", "transfers_wait_for_user_events"),
        *("callbacks", "profiling", "shared_virtual_memory", "a_padded_image_with_a_sampler"),
    ],
)
def test_a_correct_program_gets_right_results(correct_host, scenario):
    run = check(correct_host, scenario, flags=ON_INTEL)
    assert (run.returncode, run.stdout, run.kinds) == (0, "", []), run.stderr


def test_a_time_limit_stops_a_launch(scripted_host):
    run = check(*scripted_host, "forever", flags=[*ON_INTEL, "--kernel-timeout", "0.5"])
    (finding,) = run.findings
    assert (finding["kind"], finding["stack"][0]["line"]) == ("timeout", line_of("while (data"))


def test_a_long_launch_reports_as_it_runs_and_obeys_an_interrupt(tmp_path):
    text = """
source = "kernel void k(volatile global int *p) { p[0] = 0; p[9] = 1; while (!p[0]) {} }"
build(source).k(queue, (1,), None, unset(1)).wait()
"""
    with running(tmp_path, *script(text), flags=ON_INTEL) as run:
        wait_until(lambda: "out-of-bounds-write" in run.stderr)
        run.process.send_signal(signal.SIGTERM)
        run.finish()
        kinds = [finding["kind"] for finding in run.saved["findings"]]
    assert kinds[:2] == ["out-of-bounds-write", "timeout"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [("crashes", "SIGABRT"), ("faults", "CL_INVALID_COMMAND_QUEUE"), ("hangs", "did not stop")],
)
def test_a_driver_that_fails_loses_no_finding(scripted_host, faulty, fault, words):
    flags = [*ON_INTEL, "--kernel-timeout", "1"]
    run = check(*scripted_host, "overrun", "clean", flags=flags, env=faulty(fault))
    (problem,) = run.saved["problems"]
    assert "out-of-bounds-write" in run.kinds
    assert problem["message"].startswith("the driver of intel")
    assert words in problem["message"]


@pytest.mark.parametrize("fault", ["rejects", "compiler-crashes"])
def test_without_the_vendors_compiler_kernels_are_checked_on_the_cpu(scripted_host, faulty, fault):
    run = check(*scripted_host, "overrun", "underrun", flags=ON_INTEL, env=faulty(fault))
    assert run.kinds == ["out-of-bounds-read", "out-of-bounds-write"]
    assert (run.saved["fallback_launches"], run.saved["problems"]) == (2, [])
    assert run.stderr.count("because the vendor's compiler") == 2


def test_race_checks_that_do_not_fit_run_on_the_cpu(faulty):
    text = """
source = "kernel void k(global int *p) { p[get_global_id(0) / 2] = get_global_id(0); }"
build(source).k(queue, (8,), None, unset(3 << 20)).wait()
"""
    run = check(*script(text), flags=ON_INTEL, env=faulty("small"))
    assert (run.kinds, run.saved["fallback_launches"]) == (["data-race"], 1)
    assert "its race checks need 24 MB" in run.stderr


def test_inline_assembly_passes_through_with_a_note(tmp_path):
    (tmp_path / "asm.h").write_text('#define COPY(to, from) __asm__("" : "=x"(to) : "0"(from))\n')
    (tmp_path / "k.cl").write_text(
        '#include "asm.h"\nkernel void k(global float *p) { COPY(p[0], p[1]); }'
    )
    run = clscope("compile", "k.cl", "--emit", "opencl", *ON_INTEL, cwd=tmp_path)
    assert '__asm__ volatile("" : "=x"(v' in run.stdout, run.stderr


def test_a_saved_launch_repeats_on_the_cpu(scripted_host, tmp_path):
    found = check(*scripted_host, "overrun", flags=[*ON_INTEL, "--save-repro", tmp_path / "out"])
    (session,) = (tmp_path / "out").rglob("*.toml")
    again = check(session)
    assert again.saved["device"] == ""
    assert again.findings[0]["message"] == found.findings[0]["message"]
    assert check(session, flags=ON_INTEL).kinds == found.kinds
    assert f"clscope debug {session}" in found.stderr


def test_a_project_default_picks_the_device_for_pytest_too(scripted_host, tmp_path):
    (tmp_path / "clscope.toml").write_text('device = "intel"\n')
    (tmp_path / "test_it.py").write_text(
        f"import subprocess\ndef test_it(): subprocess.run({[*scripted_host, 'overrun']})\n"
    )
    command = [sys.executable, "-m", "pytest", "--clscope", "--clscope-options=--json all.json"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed" in run.stdout
    assert "intel" in json.loads((tmp_path / "all.json").read_text())["device"]


def test_the_api_takes_a_device():
    source = "kernel void k(global int *p) { p[get_global_id(0) + 1] += 1; }"
    run = api.run_kernel(source, 4, [np.zeros(4, "i4")], device="intel")
    assert (run["p"].tolist(), run.results.fallback_launches) == ([0, 1, 1, 1], 0)
    assert run.findings[0].kind == "out-of-bounds-read"
    assert "intel" in run.results.device


def test_crash_tells_of_a_fault_on_the_device(scripted_host, faulty):
    run = clscope("crash", "--", *scripted_host, "clean", "overrun", env=faulty("faults"))
    assert "crash: a kernel faulted on the device" in run.stderr
    assert "the last kernel enqueued was `overrun`" in run.stderr
    assert "The likely cause is the out-of-bounds-write" in run.stderr
    assert "did not crash" not in run.stderr


def test_an_unknown_device_is_named():
    run = clscope("check", "--device", "abacus", "--", "true")
    assert run.returncode == 2
    assert "abacus" in run.stderr
    assert "intel" in run.stderr
