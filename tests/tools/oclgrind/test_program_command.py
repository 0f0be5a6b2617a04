"""`clscope oclgrind` beside the installed `oclgrind`, on host.c."""

import re
import shlex
from pathlib import Path

import pytest
from support import build_c_host, clscope
from support.oclgrind import both, headlines, without_instructions

LIMITS = (
    "--compute-units 6 --constant-mem-size 4096 --global-mem-size 1000000"
    " --local-mem-size 2048 --max-wgsize 64"
)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build_c_host(Path(__file__).with_name("host.c"), tmp_path_factory.mktemp("host"))


@pytest.mark.parametrize(
    ("flags", "words", "reports"),
    [
        ("", "4 print --data-races", 0),
        ("", "6 print", 4),
        ("", "5 fail", 2),
        ("", "5 die", 2),
        ("--max-errors 3", "5 5 5", 4),
        ("--quick", "4 print", 0),
        ("", "map-read 4 unmap 4 print", 2),
        ("", "map-write 4", 4),
        ("", "limits", 0),
        (LIMITS, "limits", 0),
        ("", "mistake", 0),
    ],
)
def test_the_output_and_the_status_are_the_same(host, flags, words, reports):
    theirs, ours = both("oclgrind", "--num-threads", 1, *flags.split(), host, *words.split())
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert without_instructions(ours.stderr) == without_instructions(theirs.stderr)
    assert len(headlines(ours.stderr)) == reports


def test_check_api_explains_each_failure_on_stderr_and_not_in_the_log(host, tmp_path):
    words = ["--check-api", "--log", tmp_path / "log", host, "mistake", "5", "mistake"]
    theirs, ours = both("oclgrind", *words)
    reason = re.compile(r"(?<=_SIZE\n)\t.+")
    assert reason.sub("", ours.stderr) == reason.sub("", theirs.stderr)
    assert ours.stderr.count("\tError:    CL_INVALID_BUFFER_SIZE\n\tthe size is 0 bytes") == 2
    assert len(headlines((tmp_path / "log").read_text())) == 2


def test_only_the_mapped_part_is_out_of_reach_and_the_callback_gets_its_data(host):
    """Oclgrind 21.10 forgets the offset of a map, and the callback's `user_data`."""
    run = clscope("oclgrind", host, "map-end", 4, "mistake", env={"USER_DATA": "mine"})
    assert re.findall(r"Global\((\d)", run.stderr) == ["2", "3"]
    assert run.stdout.startswith("mine\nOclgrind - OpenCL runtime error detected\n")


def test_each_process_has_its_own_limit_and_inherits_the_variables(host):
    script = f"{shlex.quote(str(host))} 5; " * 2 + "echo $OCLGRIND_MAX_ERRORS"
    theirs, ours = both("oclgrind", "--max-errors", 1, "sh", "-c", script)
    assert (ours.stdout, headlines(ours.stderr)) == ("1\n", headlines(theirs.stderr))


def test_instruction_counts_and_dumps(host, tmp_path):
    run = clscope("oclgrind", "--inst-counts", "--dump-spir", host, 4, 2, env={"TMPDIR": tmp_path})
    assert run.stdout.count("Instructions executed for kernel 'add':\n") == 2
    assert re.findall(r" +(\d) - store global \((\d+) bytes\)", run.stdout) == [
        ("4", "16"),
        ("2", "8"),
    ]
    assert sorted(path.suffix for path in tmp_path.glob("oclgrind_*")) == [".bc", ".cl", ".ll"]


def test_what_cannot_be_done_is_refused_before_the_program_runs():
    for run in both("oclgrind", "no-such-program"):
        assert run.returncode == 1
        assert run.stderr.startswith("[Oclgrind] Failed to launch target application\n")
    run = clscope("oclgrind", "--max-wgsize", 2048, "echo", "ran")
    assert (run.returncode, run.stdout) == (1, "")
    assert "OCLGRIND_MAX_WGSIZE" in run.stderr
