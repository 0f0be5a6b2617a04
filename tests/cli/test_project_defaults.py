from pathlib import Path

import pytest

from clscope.cli.check import check_from_options
from clscope.errors import ClscopeError
from clscope.settings import ALL_CHECKS

DEFAULTS = """
checks = ["memory", "races"]
kernel = "blur*"
launch = [1, "3-4"]
Kernel_Timeout = 30
leaks = true
source-dir = ["kernels"]
suppressions = "known.toml"
sarif = "out.sarif"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "kernels").mkdir()
    monkeypatch.chdir(tmp_path / "kernels")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("clscope.toml", "format = 1"),
        ("clscope.toml", "[tool.clscope]"),
        ("pyproject.toml", '[project]\nname = "x"\n[tool.clscope]'),
    ],
)
def test_defaults_are_found_above_and_paths_are_relative_to_them(project, name, head):
    (project / name).write_text("\ufeff" + head + DEFAULTS, newline="\r\n")
    check = check_from_options([])
    settings = check.settings
    assert (settings.checks, settings.kernels) == (("memory", "races"), ("blur*",))
    assert (settings.launches, settings.kernel_timeout, settings.leaks) == ((1, 3, 4), 30, True)
    assert settings.source_paths == (str(project / "kernels"),)
    assert check.suppression_files == (str(project / "known.toml"),)
    assert check.outputs.sarif == str(project / "out.sarif")


def test_the_command_line_wins(project):
    (project / "clscope.toml").write_text(DEFAULTS)
    settings = check_from_options(["--checks", "all,-api", "--no-leaks"]).settings
    assert set(settings.checks) == set(ALL_CHECKS) - {"api"} and not settings.leaks
    assert check_from_options(["--no-config"]).settings.kernels == ()
    Path("other.toml").write_text("threads = 3")
    settings = check_from_options(["--config", "other.toml"]).settings
    assert (settings.threads, settings.kernels) == (3, ())


def test_the_search_stops_at_the_top_of_the_repository(project):
    (project / "clscope.toml").write_text(DEFAULTS)
    Path(".git").mkdir()
    assert check_from_options([]).settings.kernels == ()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("cheks = 'memory'", "did you mean `checks`"),
        ("checks = 'everything'", "is not a check"),
        ("leaks = 'no'", "true or false"),
        ("threads = 1.5", "`threads`"),
        ("source-dir = 'absent'", "does not exist"),
        ("format = 2", "has format 2"),
    ],
)
def test_a_mistake_names_the_file(project, text, said):
    (project / "clscope.toml").write_text(text)
    with pytest.raises(ClscopeError, match=r"clscope\.toml") as raised:
        check_from_options([])
    assert said in f"{raised.value.message} {raised.value.hint}"
