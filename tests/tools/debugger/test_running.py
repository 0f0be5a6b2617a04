"""Starting gdb and the program: options, terminals, editors and sessions."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import CLSCOPE, clscope, needs
from support.debugging import KERNELS, Dialogue, debug, line, refused, stop, value

DOCS = Path(__file__).parents[3] / "docs" / "debug.md"
PROMPT = r"\(gdb\) $"


def test_a_missing_gdb_and_one_without_python_are_named(launching, tmp_path):
    assert "cannot find `gdb`" in refused("--", *launching("add 1 1"), env={"PATH": tmp_path})
    minimal = tmp_path / "gdb"
    minimal.write_text("#!/bin/sh\necho 'Python scripting is not supported' >&2; exit 1\n")
    minimal.chmod(0o755)
    assert "has no working Python" in refused("--gdb", minimal, "--", *launching("add 1 1"))


def test_bad_input_is_refused_before_gdb_starts(launching):
    needs("gdb")
    assert "no such program" in refused("--", "./absent")
    assert "Missing argument" in refused()
    assert "absent.toml" in refused("--suppressions", "absent.toml", "--", *launching("add 1 1"))


def test_commands_and_files_run_in_the_order_given(launching, tmp_path):
    needs("gdb")
    (tmp_path / "two.gdb").write_text("echo two\\n\n")
    flags = [
        "-ex",
        r"echo one\n",
        "-x",
        tmp_path / "two.gdb",
        "-ex",
        "run",
        "-ex",
        "quit $_exitcode",
    ]
    run = clscope("debug", "--batch", *flags, "--", *launching("fail"))
    assert run.stdout.startswith("one\ntwo\n") and run.returncode == 7


def test_arguments_arrive_as_given_and_run_can_change_them(tmp_path):
    words = ["", "a b", "$HOME", "it's", "two\nlines", "é", "*"]
    show = tmp_path / "show it"
    show.write_text(
        f"#!{sys.executable}\nimport sys\nprint(ascii(sys.argv[1:]), sys.stdin.read())\n"
    )
    show.chmod(0o755)
    (tmp_path / "input").write_text("typed")
    first, second = debug([show, *words], "run", "run other < input", cwd=tmp_path)
    assert ascii(words) in first and "['other'] typed" in second


def test_processes_are_debugged_in_turn_or_picked(launching):
    script = [
        "sh",
        "-c",
        f"{shlex.join(launching('add 2 2'))}; {shlex.join(launching('races 2 2'))}",
    ]
    _, first, second, end = debug(script, "cl break add item 1", "run", "continue", "continue")
    assert stop(first) == (line("add"), 1) and stop(second) == (line("race"), 1)
    assert "1 error in 2 launches" in end and "exited normally" in end
    _, only = debug(script, "break add", "run", flags=["--process", 2])
    assert stop(only) == (line("race"), 1)


def test_starting_again_ends_all_that_the_program_had_started(launching):
    # A process that was left behind would hold the output open, and this would time out.
    script = ["sh", "-c", f"sleep 600 & {shlex.join(launching('add 2 2'))}; echo after"]
    for output in debug(script, "start", "start", "start"):
        assert stop(output) == (line("add"), 0) and "after" not in output and "lost" not in output


def test_source_that_is_in_no_file_is_listed(host, tmp_path):
    source = "\n".join(["__kernel void lone(__global int *data) {", "    data[0] = 5;", "}"])
    program = ["sh", "-c", f'echo "$TEXT" | {host} /dev/stdin "" lone 1 1']
    (output,) = debug(program, "start", cwd=tmp_path, env=os.environ | {"TEXT": source})
    assert "program-" in output and "2\t    data[0] = 5;" in output
    assert "warning" not in output and "lost" not in output


def test_a_session_is_debugged_like_a_program():
    session = DOCS.parent.parent / "examples" / "sessions" / "matmul.toml"
    _, stopped, size, info = debug(
        [session], "cl break naive item 3,2", "run", "print n", "cl info", flags=["-c", "naive"]
    )
    assert stop(stopped)[1:] == (3, 2) and value(size) == "256"
    assert "matmul.toml:" in info and "4 bytes, now 256" in info


def test_the_worked_example_is_real():
    def plain(text):
        text = re.sub(
            r"0x[0-9a-f]+ in |at /\S*/(?=smooth.cl)", "", text.replace("at smooth", "at /./smooth")
        )
        return re.sub(r"0x[0-9a-f]+|Thread \d+|process \d+", "", text).split()

    example = re.search(
        r"```\n\$ clscope debug -- python smooth.py\n(.*?)```", DOCS.read_text(), re.S
    )
    steps = [step.split("\n", 1) for step in example[1].split("(gdb) ")[1:]]
    outputs = debug(
        [sys.executable, "smooth.py"],
        *(command for command, _ in steps),
        cwd=DOCS.parent.parent / "examples" / "smooth",
    )
    for (_, shown), output in zip(steps, outputs, strict=True):
        for part in shown.split("[...]\n"):
            assert " ".join(plain(part)) in " ".join(plain(output))


@contextlib.contextmanager
def started(command, **options):
    needs("gdb")
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture
def terminal():
    ours, theirs = os.openpty()
    yield Dialogue(ours, ours), theirs
    os.close(theirs)
    os.close(ours)


def test_the_terminal_passes_between_gdb_and_the_program(launching, terminal):
    user, screen = terminal
    program = launching("add 1 1 ask forever 1 1")
    command = [needs("setsid", "util-linux"), "--ctty", *CLSCOPE, "debug", "--nx", "--", *program]
    environment = os.environ | {"TERM": "dumb"}

    def gdb(text):
        user.send(text)
        return user.expect(PROMPT)

    with started(command, stdin=screen, stdout=screen, stderr=screen, env=environment) as process:
        assert "help cl" in user.expect(PROMPT)
        gdb("set pagination off\n")
        gdb("set width 0\n")
        assert stop(gdb("start\n")) == (line("add"), 0)
        # The program is by now waiting for a line, and must not get this one.
        assert stop(gdb("next\n")) == (line("increment"), 0)
        gdb("tbreak forever\n")
        user.send("continue\n")
        user.expect("Continuing")
        assert "heard hello" in gdb("hello\n")
        for _ in range(3):
            user.send("continue\n")
            user.expect("Continuing")
            subprocess.run(["sleep", "0.3"], check=True)
            assert stop(gdb("\x03"))[0] in (line("forever"), line("turn"))
            assert gdb("backtrace\n").count("\n#") == 1
        gdb("set var turns = -5\n")
        assert "exited normally" in gdb("continue\n")
        user.send("quit\n")
        assert process.wait(60) == 0


def test_the_machine_interface_as_the_documented_editor_uses_it(launching, terminal):
    configuration = json.loads(re.search(r"```json\n(.*?)```", DOCS.read_text(), re.DOTALL)[1])
    (entry,) = configuration["configurations"]
    assert entry["miDebuggerPath"].endswith("/clscope-gdb")
    console, screen = terminal
    program, *arguments = launching("kinds 4 4 ask overruns 4 4")
    as_gdb = [sys.executable, "-c", "from clscope.cli.debug import as_gdb; as_gdb()"]
    options = ["--interpreter=mi", f"--tty={os.ttyname(screen)}", "--nx"]
    with started([*as_gdb, *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        editor = Dialogue(process.stdout.fileno(), process.stdin.fileno())

        def ask(command, until=r"^\^done.*\n"):
            editor.send(f"{command}\n")
            answer = editor.expect(rf"{until}|^\^error.*\n")
            assert "^error" not in answer and "Python Exception" not in answer
            return answer

        def go(command):
            answer = ask(command, r"^\*stopped.*\n")
            found = re.search(
                r'^\*stopped,.*func="(\w+)".*line="(\d+)".*thread-id="(\d+)"', answer, re.M
            )
            assert found, answer
            return found[1], int(found[2]), found[3], answer

        ask("-gdb-set mi-async on")
        for setup in entry.get("setupCommands", ()):
            ask(setup["text"])
        ask(f"-file-exec-and-symbols {program}")
        ask(f"-exec-arguments {shlex.join(arguments)}")
        ask("-break-insert -f main")
        ask(f"-break-insert -f {KERNELS}:{line('barrier')}")
        function, number, thread, _ = go("-exec-run")
        assert (function, number) == ("kinds", line("barrier"))
        assert 'name="work-item (0)"' in ask("-thread-info")
        assert go(f"-exec-next --thread {thread}")[1] == line("reduce")
        frames = ask(f"-stack-list-frames --thread {thread} 0 1000")
        assert re.findall(r'func="(\w+)"', frames) == ["kinds"]
        assert 'name="tile"' in ask(f"-stack-list-variables --thread {thread} --frame 0 0")
        assert 'numchild="2"' in ask('-var-create body * "body"')
        ask('-interpreter-exec console "cl item 2"')
        assert 'value="12"' in ask("-data-evaluate-expression body.count")
        assert go("-exec-next")[1] == line("reduce")
        assert 'value="2"' in ask("-data-evaluate-expression $local_id(0)")
        ask("-break-delete 2")
        console.send("hello\n")
        function, number, _, said = go("-exec-continue")
        assert (function, number) == ("neighbour", line("overrun"))
        assert "error[out-of-bounds-read]" in said
        assert go("-exec-finish")[:2] == ("overruns", line("caller"))
        assert 'reason="exited-normally"' in ask("-exec-continue", r"^\*stopped.*\n")
        assert "heard hello" in console.expect(r"^sum \d+")
        editor.send("-gdb-exit\n")
        assert process.wait(60) == 0
