"""The examples in the manual do what it says."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import clscope

from clscope.cli.check import check_from_options
from clscope.cli.check import command as check_command
from clscope.results import suppressions

ROOT = Path(__file__).parent.parent


def blocks(page, language=""):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    return [text for given, text in found if given == language]


@pytest.mark.parametrize("page", ["README.md", "docs/check.md"])
def test_the_report_shown_is_real(page):
    shown = next(text for text in blocks(page) if text.startswith("$ clscope check"))
    command, report = shown.split("\n", 1)
    env = {"PATH": Path(sys.executable).parent}
    run = clscope(*shlex.split(command)[2:], cwd=ROOT / "examples" / "smooth", env=env)
    assert run.stderr == report


def test_the_python_example_runs():
    script = blocks("docs/python-api.md", "python")[0]
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert re.search(r"out-of-bounds-read \S*smooth.cl 5 \(1023,\)", output)


def test_the_numpy_example_runs():
    subprocess.run([sys.executable, "-c", blocks("docs/python-api.md", "python")[1]], check=True)


@pytest.mark.parametrize(
    ("page", "number", "folder"),
    [
        ("where", 0, "fixtures/gmon/cxx-cycle/pie"),
        ("where", 1, "."),
        ("gmon", 0, "fixtures/gmon/x86_64-ex1/pie"),
    ],
)
def test_the_output_shown_is_real(page, number, folder):
    shown = [text for text in blocks(f"docs/{page}.md") if text.startswith("$ ")][number]
    command, output = shown.split("\n", 1)
    assert clscope(*shlex.split(command)[2:], cwd=ROOT / "tests" / folder).stdout == output


def test_the_listing_shown_has_real_comments():
    """Its instructions change with the code generator, so only the comments are compared."""
    command, *shown = blocks("docs/compile.md")[1].splitlines()
    listing = clscope(*shlex.split(command)[2:], cwd=ROOT / "tests" / "support").stdout.splitlines()
    assert [line for line in shown if line.lstrip().startswith(";") and line not in listing] == []


def test_the_sim_example_runs(tmp_path):
    (tmp_path / "saxpy.sim").write_text(blocks("docs/oclgrind.md")[0])
    (tmp_path / "saxpy.cl").write_text(
        "kernel void saxpy(float a, global const float *x, global float *y)"
        "{ y[get_global_id(0)] += a * x[get_global_id(0)]; }"
    )
    run = clscope("oclgrind-kernel", "--uninitialized", "saxpy.sim", cwd=tmp_path)
    assert (run.stderr, run.stdout.split()[-1]) == ("", "8.5")


def test_the_toml_examples_are_read(tmp_path, monkeypatch):
    (entry,) = suppressions.parse(blocks("docs/suppressions.md", "toml")[0], "docs")
    assert entry.line == "120-140"
    (tmp_path / "kernels").mkdir()
    (tmp_path / "pyproject.toml").write_text(blocks("docs/ci.md", "toml")[0])
    monkeypatch.chdir(tmp_path)
    assert check_from_options([]).settings.strict_api


def test_every_option_of_check_is_documented():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    options = [param.opts[0] for param in check_command.params if param.opts[0].startswith("--")]
    assert [option for option in options if f"`{option}" not in manual] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*\.md)?(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{page.name} links to {file}#{anchor}"
