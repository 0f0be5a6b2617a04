"""Whatever is killed or withheld, a check ends, keeps its findings and never looks like a pass."""

import contextlib
import os
import pty
import random
import shutil
import signal
import subprocess
import time

import pytest
from support import CLSCOPE, check, clscope, missing, needs
from support.samples import RACE
from support.scripted import KERNELS, line_of, running, wait_until

from clscope.records import RecordError
from clscope.results import messages


def kinds(run):
    return [finding["kind"] for finding in run.saved.get("findings", [])]


def socket_folder(pid):
    with open(f"/proc/{pid}/environ") as environment:
        variables = dict(entry.partition("=")[::2] for entry in environment.read().split("\0"))
    return os.path.dirname(variables["CLSCOPE_SOCKET"])


def wait_for_the_endless_launch(run):
    """Until the device has used more processor time than compiling a small kernel takes."""
    pid = run.device()

    def seconds():
        with open(f"/proc/{pid}/stat") as stat:
            return int(stat.read().rpartition(")")[2].split()[11]) / os.sysconf("SC_CLK_TCK")

    start = seconds()
    wait_until(lambda: seconds() > start + 1)


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM)],
)
def test_an_interrupt_shows_where_the_kernel_is(scripted_host, tmp_path, send, number):
    with running(tmp_path, *scripted_host, "overrun", "pid", "forever", "pause") as run:
        folder = socket_folder(run.read_line())
        assert os.stat(folder).st_mode & 0o077 == 0
        wait_for_the_endless_launch(run)
        send(run.process.pid, number)
        assert run.finish() == 128 + number
    assert kinds(run) == ["out-of-bounds-write", "timeout"]
    assert f"scripted.cl:{line_of('while')}:" in run.stderr and "Traceback" not in run.stderr
    assert not os.path.exists(folder)


def test_a_terminal_shows_progress_and_takes_ctrl_c(scripted_host):
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        command = [*CLSCOPE, "check", *scripted_host, "forever", "pause"]
        os.execve(command[0], command, os.environ | {"TERM": "xterm"})
    shown = b""
    with open(terminal, "r+b", buffering=0) as screen, contextlib.suppress(OSError):
        while b"launch 1 of forever" not in shown:
            shown += screen.read(4096)
        screen.write(b"\x03")
        while more := screen.read(4096):
            shown += more
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert b"\x1b[1;31merror[timeout]" in shown


def test_reports_come_while_the_program_runs_and_survive_its_death(scripted_host, tmp_path):
    with running(tmp_path, *scripted_host, "overrun", "pid", "forever") as run:
        program = int(run.read_line())
        wait_until(lambda: "error[out-of-bounds-write]" in run.stderr)
        os.kill(program, signal.SIGKILL)
        assert run.finish() == 137
    assert kinds(run)[0] == "out-of-bounds-write" and "ended by SIGKILL" in run.stderr


def test_a_dead_device_fails_a_program_that_does_not_notice(scripted_host, tmp_path):
    with running(tmp_path, *scripted_host, "clean", "pid", "echo") as run:
        run.read_line()
        os.kill(run.device(), signal.SIGKILL)
        wait_until(lambda: "was ended by SIGKILL" in run.stderr)
        print(file=run.process.stdin, flush=True)
        assert run.finish() == 2
    assert "the check is incomplete" in run.stderr and run.saved["problems"]


def test_a_program_that_waits_on_a_dead_device_is_stopped(scripted_host, tmp_path):
    with running(tmp_path, *scripted_host, "overrun", "pid", "pause") as run:
        run.read_line()
        os.kill(run.device(), signal.SIGKILL)
        assert run.finish() == 2
    assert kinds(run) == ["out-of-bounds-write"]


def test_findings_are_kept_if_clscope_itself_is_killed(scripted_host, tmp_path):
    with running(tmp_path, *scripted_host, "overrun", "pid", "forever") as run:
        folder = socket_folder(run.read_line())
        wait_until(lambda: kinds(run))
        run.process.kill()
        run.finish()
    shutil.rmtree(folder)
    assert run.saved["ending"] == "unfinished"


@pytest.mark.parametrize("victim", [b"clscope.device", b"scripted"], ids=["device", "program"])
def test_a_kill_at_any_moment_leaves_nothing_behind(scripted_host, tmp_path, victim):
    moments = random.Random(1)
    for attempt in range(4):
        folder = tmp_path / str(attempt)
        folder.mkdir()
        with running(folder, *scripted_host, *["overrun"] * 20, "forever") as run:

            def target():
                lines = run.processes().items()
                return [pid for pid, line in lines if victim in line and b"--json" not in line]

            wait_until(lambda: len(run.processes()) >= 3)
            time.sleep(moments.uniform(0, 0.4))
            while run.process.poll() is None:  # A spare that dies unused is replaced.
                for pid in target():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(0.05)
            assert run.finish() not in (0, 1)
        assert run.saved["ending"] != "unfinished" and "Traceback" not in run.stderr
        assert sorted(os.listdir(folder)) == ["findings.json", "stderr"]


def in_shell(prelude, *arguments, wrapper=(), **options):
    command = [*wrapper, "bash", "-c", f'{prelude}; exec "$@"', "bash", *CLSCOPE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, **options)


@pytest.mark.parametrize(
    "flag", ["--json", "--sarif", "--html", "--log-file", "--gen-suppressions"]
)
def test_an_output_that_cannot_be_written_is_found_before_the_run(tmp_path, flag):
    absent = clscope("check", flag, tmp_path / "absent" / "out", "echo", "ran")
    full = in_shell("ulimit -f 0", "check", flag, tmp_path / "out", "echo", "ran")
    for run in (absent, full):
        assert (run.returncode, run.stdout) == (2, "") and "cannot write" in run.stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("flag", ["--sarif", "--log-file"])
def test_an_output_that_fills_up_later_loses_no_other(scripted_host, flag):
    run = check(*scripted_host, "overrun", flags=[flag, "/dev/full"])
    assert run.returncode == 2 and "No space left" in run.stderr and run.findings


def test_a_closed_stderr_loses_no_findings(scripted_host, tmp_path):
    for number, prelude in enumerate(["exec 2>&-", "exec 2> >(:); wait $!"]):
        saved = tmp_path / f"{number}.json"
        run = in_shell(prelude, "check", "--json", saved, *scripted_host, "overrun")
        assert run.returncode == 1 and "out-of-bounds-write" in saved.read_text()


def test_a_user_who_is_not_root_with_a_read_only_home(scripted_host, tmp_path):
    wrapper = [needs("unshare", "util-linux"), "--map-user=1000"] if os.geteuid() == 0 else []
    if subprocess.run([*wrapper, "true"]).returncode:
        missing("user namespaces, or a user who is not root")
    home = tmp_path / "home"
    home.mkdir(0o500)
    prelude = f"unset CLSCOPE_CACHE XDG_CACHE_HOME; export HOME='{home}' TMPDIR='{tmp_path}'"
    refused = in_shell(prelude, "check", "--json", home / "f", "echo", "ran", wrapper=wrapper)
    assert (refused.returncode, refused.stdout) == (2, "") and "denied" in refused.stderr
    run = in_shell(prelude, "check", *scripted_host, "overrun", wrapper=wrapper)
    assert run.returncode == 1 and "error[out-of-bounds-write]" in run.stderr


def test_under_a_limit_on_address_space(scripted_host):
    run = in_shell("ulimit -v 2000000", "check", *scripted_host, "race", "overrun")
    assert run.returncode == 1 and "2 errors" in run.stderr


def test_paths_with_spaces_and_accents(scripted_host, tmp_path):
    folder = tmp_path / ("dossier d'été " + "x" * 100)
    folder.mkdir()
    shutil.copy(scripted_host[0], folder / "mon hôte")
    shutil.copy(KERNELS, folder / "noyau é.cl")
    (folder / "click.py").write_text("raise SystemExit('the user has a module of this name')")
    options = {"cwd": folder, "env": {"TMPDIR": folder, "LC_ALL": "C", "PYTHONSAFEPATH": 1}}
    run = check("./mon hôte", "noyau é.cl", "overrun", flags=["--html", "à voir.html"], **options)
    assert "--> noyau é.cl:" in run.stderr and "-- './mon hôte' 'noyau é.cl' overrun" in run.stderr
    assert "noyau é.cl" in (folder / "à voir.html").read_text()


def test_inherited_descriptors_reach_the_program(tmp_path):
    in_shell(f"exec 7>'{tmp_path}/seven'", "check", "sh", "-c", "echo passed >&7")
    assert (tmp_path / "seven").read_text() == "passed\n"


def test_a_damaged_message_is_refused_or_read():
    chance = random.Random(2)
    line = messages.encode(messages.Found(RACE))
    assert messages.decode(line).finding == RACE
    refused = 0
    for _ in range(2000):
        start = chance.randrange(len(line))
        junk = chance.choice([b"", b"null", b"[]", b"1", b'"', b"\xff", b"{}"])
        try:
            decoded = messages.decode(line[:start] + junk + line[start + chance.randrange(9) :])
            assert isinstance(decoded, messages.Found)
        except RecordError:
            refused += 1
    assert refused > 500
