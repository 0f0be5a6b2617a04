"""`-i` beside the installed Oclgrind's debugger, on the files in debugged/ and on host.c."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from support import build_c_host, clscope, needs
from support.commands import CLSCOPE
from support.debugging import PATIENCE_SECONDS, Dialogue
from support.oclgrind import SIMS, both, without_instructions

FOLDER = Path(__file__).with_name("debugged")
SCRIPTS = {
    "steps into calls": ("calls", "i;bt;p i;s*5;bt;s*2;bt;i;s*5;n*11;s;i;bt;p i;l;b;c"),
    "long names": ("calls", "break 6;continue;backtrace;print a;step;next;info;list;workitem;quit"),
    "breakpoints": ("calls", "b 6;b 24;b 0;b 999;b 3;b;i break;i foo;c*3;d 1;d 9;d x;c*2"),
    "deleting all": ("calls", "b 6;d;n;i break;d;;y;i break;foo;;c"),
    "a breakpoint under next": ("calls", "b 6;n*7;c;bt;p a i;c;i;n*5"),
    "a breakpoint on a call": ("calls", "b 22;b 22;n*4;c*3;s*3;c*4"),
    "a breakpoint on a loop": ("calls", "b 21;b 23;c*7;q;p i"),
    "listing": ("calls", "l;l;l -;l -;l -;l 30;l 2;l 58;l;l 999;l x;l 0;n;l -;h;h foo"),
    "no commands": ("overrun", ""),
    "barriers": ("reverse", "n*6;i;bt;wi 1;i;bt;n*5;wi 0;n;wi 9;wi x;wi;wi 0 1;b 34;c*2;wi 0;c;wi"),
    "a breakpoint on a barrier": ("reverse", "b 32;c*3;n*2;bt;c*2"),
    "a work-item past its barrier": ("reverse", "b 33;c;n*3;wi 1;n*4;wi 0;i;c"),
    "memory": ("reverse", "b 33;c;lm;gm;lm 1000000000004 4;gm 3000000000004;pm 100000000"),
    "bad addresses": ("values", "gm 2000000000001;gm zz;gm 0;gm 2000000000000 0;gm 1 2 3;lm 4 99"),
    "values": (
        "values",
        "p big copy;b 52;c;p big byte flag wide third triple grid second shared v weights[1];bt;"
        "p copy copy.count copy.pair second->count records[1].tag second[-1] weights[1];p;"
        "p copy.no second.count copy->count records[9] big[0] big.x nope",
    ),
    "errors": ("overrun", "c;i;bt;p i;n;c;c"),
    "a later group": ("overrun", "n*4;wi 2;n*5;q"),
    "hidden errors": ("--max-errors 0 overrun", "c;i;c;i"),
    "warnings do not stop": ("--uninitialized unset", "c;i"),
    "quick": ("-q -g calls", "b 6;c*3"),
    "control flow": ("flow", "n*30;wi 1 1;n*30;i"),
    "lines without code": ("flow", "b 4;b 6;b 28;b 34;b 36;b 38;b 42;b 45;b 46;b 49;b 52;c*30"),
    "a barrier in a call": ("rounds", "s*9;bt;wi 1;n*7;i;b 21;b 60;b 61" + ";c;bt" * 22),
    "an async copy": ("copies", "n*5;b 69;b 70;c*3;n;c"),
}


@pytest.fixture(autouse=True)
def gdb():
    needs("gdb")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build_c_host(Path(__file__).with_name("host.c"), tmp_path_factory.mktemp("host"))


def script(text):
    """Commands are separated by semicolons, and `n*3` is `n` three times."""
    commands = (re.fullmatch(r"(.*?)(?:\*(\d+))?", part).groups() for part in text.split(";"))
    return "".join(f"{command}\n" * int(count or 1) for command, count in commands)


def comparable(run):
    output = re.sub(r"(?<=Source line not available.\n)  .*\n", "", run.stdout)
    return run.returncode, output, without_instructions(run.stderr)


def debug(name, commands, cwd=FOLDER):
    return clscope("oclgrind-kernel", "-i", f"{name}.sim", cwd=cwd, input=script(commands))


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_prints_the_same(name):
    words, commands = SCRIPTS[name]
    given = f"{words}.sim".split()
    runs = both("oclgrind-kernel", "-i", *given, cwd=FOLDER, input=script(commands))
    assert comparable(runs[1]) == comparable(runs[0])


@pytest.mark.parametrize(
    ("words", "commands"),
    [
        ("2 5 1 print fail", "b 2;c;p a n a[0];c*2;i;c*2;i break;c*2;gm"),
        ("2 5 1 print", "c;q"),
        ("offset 3 print", "i;wi 2;i;wi 3;n*2;p a[3]"),
        ("map 1 unmap mistake", "c*3"),
        ("1 echo", "q;left for the program"),
        ("print", "n"),
    ],
)
def test_a_script_prints_the_same_for_a_program(host, words, commands):
    runs = both("oclgrind", "-i", host, *words.split(), input=script(commands))
    assert comparable(runs[1]) == comparable(runs[0])


def test_lines_are_those_of_the_source_string_when_it_holds_a_file(host, tmp_path):
    (tmp_path / "add.cl").write_text(
        "kernel void add(global int *a, int n) {\n  a[get_global_id(0)] += n;\n}\n"
    )
    options = {"cwd": tmp_path, "env": {"PREAMBLE": "#define ONE 1\n#define TWO 2\n"}}
    runs = both("oclgrind", "-i", host, 5, input=script("l 1;b 4;c;bt;d 1;c"), **options)
    assert comparable(runs[1]) == comparable(runs[0])
    run = clscope("oclgrind", "-i", host, 1, input=script("break add.cl:2;c;bt"), **options)
    assert run.stdout.endswith("#0 add(a=0x1000000000000, n=1) at line 4\n")


def test_races_stop_the_kernel_and_are_all_reported():
    words = ("--data-races", "overrun.sim")
    theirs, ours = both("oclgrind-kernel", "-i", *words, cwd=FOLDER, input=script("c;i"))
    assert comparable(ours)[2] == comparable(theirs)[2]
    assert "Current work-item: (2,0,0)" in ours.stdout


@pytest.mark.parametrize("name", ["rights", "copy_not_waited", "events_differ"])
def test_reports_are_the_same_as_without_the_debugger(name):
    plain = clscope("oclgrind-kernel", f"{name}.sim", cwd=SIMS)
    assert plain.stderr
    assert debug(name, "c*3", SIMS).stderr == plain.stderr


def test_reports_go_to_the_log(tmp_path):
    log = tmp_path / "log"
    run = clscope("oclgrind-kernel", "-i", "--log", log, "overrun.sim", cwd=FOLDER, input="c\n")
    assert (run.stderr, log.read_text().count("Invalid write")) == ("", 2)


def test_other_commands_go_to_gdb():
    run = debug(
        "calls",
        "break twice;c;p value + 7;up;p b;down;finish;n;delete 1;b 6;condition 2 value == 3;c;"
        "cl items;set var value = 100;gdb print value;d 2;"
        "watch -l calls::out[2];c;disable;p nope + 1",
    )
    for text in (
        *("$1 = 7\n", "b = 1.5\n", "Value returned is $2 = 0\n", "13\t    sum += (int)b;\n"),
        *("Breakpoint 2, twice (value=3)", "*    1  (2)  running in twice", "$3 = 100\n"),
        *("New value = 206\n", "  out[2] = 206\n"),
    ):
        assert text in run.stdout
    assert (run.returncode, run.stderr) == (0, 'No symbol "nope" in current context.\n')


def test_gdb_steps_across_the_barrier_at_which_next_refuses():
    lines = debug("reverse", "n*5;gdb next;n;cl item 1;n;n;p other").stdout.splitlines()
    assert [line.split()[0] for line in lines if line[:1].isdigit()] == [
        *("27", "29", "30", "31", "32"),
        *("33", "34", "32", "33", "34"),
    ]
    assert "other = 10" in lines


def test_print_reaches_what_oclgrind_cannot():
    run = debug("values", "b 52;c;p grid[1][0] grid[2] table[1];p v.y;p shared[flag]")
    assert "grid[1][0] = 3\ngrid[2] = invalid memory address\ntable[1] = 8\n" in run.stdout
    assert "$1 = 2.5\n$2 = 8\n" in run.stdout


def test_a_file_that_cannot_be_read_fails_as_without_the_debugger():
    theirs, ours = both("oclgrind-kernel", "-i", "missing.sim", cwd=FOLDER, input="")
    assert comparable(ours) == comparable(theirs)


def test_a_terminal_has_a_prompt_history_and_ctrl_c():
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [needs("setsid", "util-linux"), "--ctty", *CLSCOPE, "oclgrind-kernel", "-i", "endless.sim"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        cwd=FOLDER,
        env=os.environ | {"TERM": "dumb"},
    ) as process:
        terminal, prompt = Dialogue(ours, ours), r"\(oclgrind\) $"
        try:
            terminal.expect(prompt)
            for keys, line in (("next\n", 75), ("\x10\n", 76)):  # Ctrl-P recalls a line.
                terminal.send(keys)
                assert f"{line}\t" in terminal.expect(prompt)
            terminal.send("continue\n")
            deadline = time.monotonic() + PATIENCE_SECONDS
            while os.tcgetpgrp(ours) == process.pid:  # The kernel runs once it has the terminal.
                assert time.monotonic() < deadline
                time.sleep(0.01)
            terminal.send("\x03")
            assert re.search(r"7[67]\t", terminal.expect(prompt))
            terminal.send("set var flag[0] = 1\n")
            terminal.expect(prompt)
            terminal.send("\x04")
            terminal.expect(r"flag\[0\] = 1\n")
            assert process.wait(PATIENCE_SECONDS) == 0
        finally:
            process.terminate()
            os.close(ours)
            os.close(theirs)
