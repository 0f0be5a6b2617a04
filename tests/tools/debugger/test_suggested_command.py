"""The command that a report prints stops at its finding, whichever process had it."""

import re
import shlex

import pytest
from support import check
from support.debugging import debug, stop
from support.scripted import line_of

SCRIPTS = {
    # Launch 1 of the first process has a fault too, at which a command without --process stops.
    "later": "{host} underrun; {host} overrun",
    # The first process holds its device until the second has ended.
    "concurrent": (
        "mkfifo pipe; {host} underrun say ready echo <pipe"
        " | (exec 3>pipe; read ready; {host} overrun; echo >&3; cat); rm pipe"
    ),
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_it_names_the_process(scripted_host, tmp_path, script):
    run = check("sh", "-c", script.format(host=shlex.join(scripted_host)), cwd=tmp_path)
    assert [finding["launch"]["process"] for finding in run.findings] == [1, 2]
    first, second = re.findall(r"help: clscope debug (.*)   stops here", run.stderr)
    assert "--process" not in first
    flags, program = map(shlex.split, second.split(" -- ", 1))
    assert flags == ["--process", "2", "--launch", "1"]
    (output,) = debug(program, "run", flags=flags, cwd=tmp_path)
    assert stop(output) == (line_of("data[i + 3]"), 61)


def test_the_summary_counts_a_fault_of_several_processes_once(scripted_host):
    host = shlex.join(scripted_host)
    program = ["sh", "-c", f"{host} overrun; {host} overrun; {host} clean"]
    (output,) = debug(program, "run", flags=["--process", 3])
    assert len(re.findall(r"^error\[", output, re.M)) == 1
    assert re.search(r"scripted.cl:\d+:\d+ +6\n\nclscope: 1 error in 3 launches", output)
