import signal
import subprocess

import pytest

from clscope.system.processes import how_it_ended, last_words, module_command, shell_status


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("exit 3", "exited with status 3"),
        ("kill -TERM $$", "was ended by SIGTERM"),
        (f"kill -{signal.SIGRTMIN + 1} $$", f"was ended by signal {signal.SIGRTMIN + 1}"),
    ],
)
def test_an_ending_is_named_and_has_the_status_that_a_shell_gives(script, said):
    returncode = subprocess.run(["sh", "-c", script]).returncode
    by_shell = subprocess.run(["sh", "-c", 'sh -c "$0"; echo $?', script], capture_output=True)
    assert how_it_ended(returncode) == said
    assert shell_status(returncode) == int(by_shell.stdout)


def test_a_helper_is_not_taken_from_the_users_folder(tmp_path):
    (tmp_path / "calendar.py").write_text("print('an impostor')")
    done = subprocess.run(module_command("calendar", 2000, 1), cwd=tmp_path, capture_output=True)
    assert b"January 2000" in done.stdout


def test_last_words_are_the_last_line_with_text():
    assert last_words(b"first\n  bad \xff \n\n") == ": bad \ufffd"
    assert last_words(b"\n") == ""
