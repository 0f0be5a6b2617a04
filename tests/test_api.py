import os
from pathlib import Path

import pytest
from support.samples import OVERRUN, moved
from support.scripted import line_of

import clscope


def test_checking_a_command_and_loading_its_results(scripted_host, tmp_path, capfd):
    with (tmp_path / "output").open("w") as output:
        command = [*scripted_host, "say", "hello", "race", "overrun"]
        results = clscope.check(command, checks=["memory"], cwd=tmp_path, stdout=output)
    (finding,) = results.findings
    assert isinstance(finding, clscope.Finding) and finding.stack[0].line == line_of("data[i + 3]")
    assert (results.passed, results.errors, results.launches) == (False, 1, 2)
    assert (tmp_path / "output").read_text() == "hello\n" and capfd.readouterr().err == ""
    assert "CLSCOPE_SOCKET" not in os.environ
    clscope.save(results, tmp_path / "saved.json")
    assert clscope.load(tmp_path / "saved.json") == results
    assert "1 error in 2 launches" in str(results)


def test_only_a_program_that_was_checked_passes(scripted_host):
    assert clscope.check([*scripted_host, "clean"]).passed
    assert not clscope.check("sh -c 'exit 0'").passed


@pytest.mark.parametrize(
    "arguments",
    [{"command": []}, {"command": "no-such-program"}, {"command": "true", "checks": "x"}],
)
def test_mistakes_raise_one_kind_of_error(arguments):
    with pytest.raises(clscope.ClscopeError):
        clscope.check(**arguments)


def test_a_finding_shows_in_a_notebook_and_its_text_stays_text():
    assert all(hasattr(clscope, name) for name in clscope.__all__)
    shown = moved(OVERRUN, text="    mediaid = media[idx]; // <script>")._repr_html_()
    assert "^^^^^^^^^^" in shown and "&lt;script&gt;" in shown and "<script>" not in shown


def test_a_path_names_a_program_in_the_current_directory(tmp_path):
    (tmp_path / "app").write_text("#!/bin/sh\nexit 7\n")
    (tmp_path / "app").chmod(0o755)
    assert clscope.check([Path("./app")], cwd=tmp_path).program_status == 7
