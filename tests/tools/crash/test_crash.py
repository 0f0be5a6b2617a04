"""`clscope crash`, on PoCL and on Intel's CPU runtime."""

import re
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import CLSCOPE, build_c_host, clscope, intel_runtime, needs, pocl_runtime

from clscope.results import string_places
from clscope.results.findings import Finding, Frame
from clscope.results.run import Results
from clscope.tools.crash.results import Agreement, CodeOrigin, Crash
from clscope.tools.crash.verdict import judge

HERE = Path(__file__).parent
SUPPORT = HERE.parents[1] / "support"
DEEP = SUPPORT / "deep.cl"
RUNTIMES = {"pocl": pocl_runtime, "intel": intel_runtime}
SEGV_STATUS = 128 + signal.SIGSEGV


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build_c_host(SUPPORT / "crashing_host.c", tmp_path_factory.mktemp("crashing"))


def crash(device, *words, flags=(), **options):
    RUNTIMES[device]()
    return clscope("crash", "--device", device, *flags, "--", *words, **{"cwd": HERE} | options)


def first_run(run):
    return run.stderr.partition("running it again")[0]


@pytest.mark.parametrize("device", RUNTIMES)
def test_a_wild_read_two_helpers_deep_is_traced_to_its_line(host, device):
    run = crash(device, host, "deep.cl", "deep", cwd=SUPPORT)
    report = first_run(run)
    assert run.returncode == SEGV_STATUS
    assert "crash: SIGSEGV in kernel `deep`\n  --> deep.cl:3:12" in report
    assert "in fetch, called from pick at deep.cl:11, called from deep at deep.cl:17\n" in report
    assert re.search(r"=> +0x[0-9a-f]+ +deep.cl:3 ", report)
    bad_address = int(re.search(r"bad address (0x\w+)", report)[1], 16)
    registers = [int(value, 16) for value in re.findall(r"\br\w+ = (0x\w+)", report)]
    assert bad_address - (4 << 36) in registers
    assert (
        "verdict: the two agree\n    The crash is the out-of-bounds-read at deep.cl:3" in run.stderr
    )


@pytest.mark.parametrize("device", RUNTIMES)
def test_the_instruction_that_ran_is_in_the_listing_with_the_same_line(host, device):
    report = crash(device, host, DEEP, "deep", flags=["--no-check"]).stderr
    offset = int(re.search(r"the code that ran, at \w+\+(0x\w+)", report)[1], 16)
    ran = re.search(r"=> +\w+ +deep.cl:3 +((?:\w\w )+)", report)[1]
    sizes = ("--local-size", 64, "--global-size", 1024)
    listing = clscope("compile", "deep.cl", "--device", device, *sizes, cwd=SUPPORT).stdout
    start = int(re.search(r"^ +(\w+):  ", listing, re.MULTILINE)[1], 16)
    before = listing.partition(f" {start + offset:x}:  {ran}")
    assert before[1]
    assert re.findall(r"^  ; (\S+)", before[0], re.MULTILINE)[-1] == "deep.cl:3"


def test_the_instruction_is_the_one_that_gdb_sees_in_a_plain_run(host, tmp_path):
    report = crash("pocl", host, DEEP, "deep", flags=["--no-check"]).stderr
    commands = ("-ex", "run", "-ex", "x/i $pc")
    plain = subprocess.run(
        ["env", f"POCL_CACHE_DIR={tmp_path}", f"OCL_ICD_VENDORS={pocl_runtime()}", needs("gdb"),
         "-nx", "-batch", *commands, "--args", host, DEEP, "deep"],
        capture_output=True, text=True,
    )  # fmt: skip
    symbol, offset, mnemonic = re.search(r"<(\w+)\+(\d+)>:\s+(\w+)", plain.stdout).groups()
    assert f"at {symbol}+{int(offset):#x} in" in report
    assert re.search(rf"=> .* {mnemonic} ", report)


@pytest.mark.parametrize("device", RUNTIMES)
def test_a_call_into_a_header_keeps_its_stack(host, device):
    report = crash(device, host, "faults.cl", "calls", "-I.", flags=["--no-check"]).stderr
    assert "in kernel `calls`\n  --> store.h:3" in report
    assert "in store, called from calls at faults.cl:14\n" in report


@pytest.mark.parametrize("device", RUNTIMES)
def test_a_linked_program_with_text_before_its_file_has_the_files_lines(host, device):
    run = crash(
        device, host, "deep.cl", "deep", "link", "prefix", flags=["--no-check"], cwd=SUPPORT
    )
    assert "--> deep.cl:3:12" in run.stderr


def test_a_session_runs_in_place_of_a_program(tmp_path):
    (tmp_path / "deep.cl").write_text(DEEP.read_text())
    assert clscope("new", "deep.cl", cwd=tmp_path).returncode == 0
    pocl_runtime()
    run = clscope("crash", "deep.toml", "--device", "pocl", cwd=tmp_path)
    assert "--> deep.cl:3:12" in first_run(run)
    assert "verdict: the two agree" in run.stderr


def test_without_debug_info_the_kernel_is_still_named(host):
    run = crash("intel", host, DEEP, "deep", flags=["--no-debug-info"])
    assert "crash: SIGSEGV in kernel `deep`" in run.stderr
    assert "there is no line, because of --no-debug-info" in run.stderr
    assert "verdict: the two agree on the kernel" in run.stderr


def test_a_crash_that_a_handler_and_a_script_both_hide_is_found(host):
    script = shlex.join([str(host), str(DEEP), "deep", "handle"]) + "; exit 0"
    run = crash("pocl", "sh", "-c", script, flags=["--no-check"])
    assert "deep.cl:3:12" in run.stderr
    assert run.returncode == 1


def test_a_crash_in_host_code_is_named_as_such_and_input_is_read_again(host, tmp_path):
    (tmp_path / "input").write_text("ab")
    with open(tmp_path / "input") as stdin:
        run = crash(
            "pocl", host, "faults.cl", "fine", "-I.", "host-fault", "read-input", stdin=stdin
        )
    assert "crash: SIGSEGV in host code, not in a kernel" in run.stderr
    assert "the host's fault" in run.stderr
    assert "in scribble, called from main at" in run.stderr
    assert "verdict: the fault is in host code" in run.stderr
    assert run.stdout == "read a\nread a\n"


def test_a_bad_pointer_given_to_the_runtime_is_not_blamed_on_it(host):
    run = crash("pocl", host, "faults.cl", "fine", "-I.", "bad-pointer")
    assert "crash: SIGSEGV inside the runtime" in run.stderr
    assert "verdict: the host's calls are the first suspect" in run.stderr
    assert "The checks found host-overrun at " in run.stderr


def test_the_runtime_is_a_suspect_if_the_checks_find_nothing(host):
    run = crash("pocl", host, "faults.cl", "unlucky", "-I.")
    assert "crash: SIGSEGV in kernel `unlucky`" in run.stderr
    assert "the checks found nothing, so the runtime itself is a suspect" in run.stderr


def test_a_crash_that_a_conversion_brings_about_is_tied_to_it():
    cases = HERE.parents[1] / "cases"
    run = crash("pocl", sys.executable, "run_case.py", "convert_infinity_to_int.cl", cwd=cases)
    verdict = " ".join(run.stderr.partition("verdict: ")[2].split())
    assert "the conversion-overflow at convert_infinity_to_int.cl:13" in verdict
    assert "suspect" not in verdict and "numerics" in run.stderr


def test_a_program_is_repeated_until_it_crashes(host, tmp_path):
    count, program = tmp_path / "count", shlex.join([str(host), str(DEEP), "deep"])
    script = f"echo >> {count}; [ $(wc -l < {count}) -lt 3 ] || exec {program}"
    lucky = crash("pocl", "sh", "-c", script, flags=["--repeat", 2])
    assert lucky.returncode == 0 and "all 2 runs succeeded" in lucky.stderr
    count.write_text("\n")
    run = crash("pocl", "sh", "-c", script, flags=["--repeat", 5, "--no-check"])
    assert run.returncode == SEGV_STATUS and count.read_text() == "\n" * 3
    assert "run 2 of at most 5 failed\ncrash: SIGSEGV in kernel `deep`" in run.stderr


def test_a_kernel_that_overflows_the_stack(host):
    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))

    words = (host, "faults.cl", "hoards", "-I.")
    run = crash("pocl", *words, flags=["--checks", "memory"], preexec_fn=limit_stack)
    assert "the stack has overflowed" in run.stderr
    assert "verdict: the kernel ran out of stack" in run.stderr


def test_signals_that_the_runtime_survives_are_no_crash(host):
    run = crash("pocl", host, "faults.cl", "divides", "-I.", "fail")
    assert "the program did not crash: it exited with status 5" in run.stderr
    assert "division-by-zero" in run.stderr
    assert run.returncode == 5


def test_with_no_device_the_program_has_its_usual_runtimes(host):
    pocl_runtime()
    run = clscope("crash", "--", host, "faults.cl", "fine", "-I.", cwd=HERE)
    assert run.returncode == 0
    assert "did not crash" in run.stderr
    assert "help: clscope check --" in run.stderr


def test_a_signal_is_passed_on_and_nothing_runs_again():
    pocl_runtime()
    command = [*CLSCOPE, "crash", "--", "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert process.communicate(timeout=30) == (b"", b"")
    assert process.returncode == 128 + signal.SIGTERM


def test_mistakes_get_one_line(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    for words, message in (
        (["--device", "tpu", "true"], "there is no device 'tpu'"),
        (["./absent"], "no such program"),
        ([script], "cannot run"),
    ):
        run = clscope("crash", *words)
        assert run.returncode == 2
        assert message in run.stderr.splitlines()[0]


def finding(kind, kernel, line, severity="error"):
    return Finding(kind, kernel, "", 1, (Frame("f", "k.cl", line),), severity=severity)


@pytest.mark.parametrize(
    ("origin", "findings", "agreement"),
    [
        (
            CodeOrigin.KERNEL,
            [finding("null-access", "k", 4), finding("null-access", "k", 3)],
            "same line",
        ),
        (CodeOrigin.KERNEL, [finding("data-race", "k", 9)], "same kernel"),
        (CodeOrigin.KERNEL, [finding("out-of-bounds-write", "other", 3)], "elsewhere"),
        (CodeOrigin.HOST, [finding("out-of-bounds-write", "k", 3)], "elsewhere"),
        (CodeOrigin.HOST, [finding("data-race", "k", 3)], "unrelated"),
        (CodeOrigin.KERNEL, [finding("signed-overflow", "k", 9, "warning")], "undefined"),
        (CodeOrigin.UNKNOWN, [finding("compiler-warning", "", 9, "warning")], "undefined"),
        (CodeOrigin.HOST, [finding("signed-overflow", "k", 9, "warning")], "unrelated"),
        (CodeOrigin.RUNTIME, [finding("api-error", "", 9, "warning")], "unrelated"),
        (CodeOrigin.KERNEL, [], "not checked"),
        (CodeOrigin.RUNTIME, [], "nothing found"),
    ],
)
def test_verdicts(origin, findings, agreement):
    kernel, stack = "k" * (origin == CodeOrigin.KERNEL), (Frame("f", "k.cl", 3),)
    crashed = Crash(1, "SIGSEGV", "", 0, origin, (), (), {}, stack, kernel)
    assert judge(crashed, Results(1, tuple(findings))).agreement == Agreement(agreement)


def test_a_line_of_the_source_string_agrees_with_the_file_that_the_checks_found():
    stack = (Frame("f", "program-0123abcd.cl", 3),)
    crashed = Crash(1, "SIGSEGV", "", 0, CodeOrigin.KERNEL, (), (), {}, stack, "k")
    found = string_places.added(finding("null-access", "k", 40), stack)
    assert judge(crashed, Results(1, (found,))).agreement == Agreement.SAME_LINE


PACKAGE = """\
import pathlib, re, sys, numpy as np, pyopencl as cl
text = pathlib.Path(__file__).with_name("deep.cl").read_text()
SOURCES = {"stripped": re.sub(r"(?m)^\\s+", "", text), "joined": " ".join(text.split())}
def run():
    context = cl.create_some_context(False)
    data = np.zeros(1024, np.float32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data) for _ in range(2)]
    program = cl.Program(context, SOURCES[sys.argv[1]]).build()
    program.deep(cl.CommandQueue(context), (1024,), (64,), *buffers).wait()
"""


@pytest.mark.parametrize("device", RUNTIMES)
@pytest.mark.parametrize("form", ["stripped", "joined", "literal"])
def test_changed_source_of_a_package_is_named_as_by_check(tmp_path, device, form):
    package = tmp_path / "site-packages" / "tool"
    package.mkdir(parents=True)
    (package / "deep.cl").write_text(f"\n{DEEP.read_text()}")
    literal = f'SOURCES["literal"] = """\n{DEEP.read_text().replace("2.0f", "3.0f")}"""\n'
    (package / "__init__.py").write_text(PACKAGE + literal)
    code = "import sys; sys.path.append('site-packages'); import tool; tool.run()"
    run = crash(device, sys.executable, "-c", code, form, cwd=tmp_path)
    place = "__init__.py:13:12" if form == "literal" else "deep.cl:4:12"
    assert re.findall(r"--> site-packages/tool/(\S+)", run.stderr) == [place, place]
    assert "|     return in[i];" in first_run(run) and "verdict: the two agree\n" in run.stderr
