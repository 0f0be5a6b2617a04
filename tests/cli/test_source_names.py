"""Which file a report names for a real host's kernel, and suppressions that outlast that name."""

import re
import stat
import sys
from pathlib import Path

from support.commands import check

KERNEL = "kernel void fill(global int *out)\n{\n    out[get_global_id(0) + 1] = 1;\n}\n"
RUN = """\
import pyopencl as cl
def run(source):
    context = cl.create_some_context(False)
    queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 32)
    cl.Program(context, source).build().fill(queue, (8,), None, out).wait()
"""


def check_source(folder, source, *flags):
    """The source comes from the environment, where no search finds it."""
    (folder / "app.py").write_text(RUN + "import os\nrun(os.environ['SOURCE'])\n")
    return check(sys.executable, "app.py", flags=flags, cwd=folder, env={"SOURCE": source})


def test_a_kernel_in_a_module_of_an_installed_package(tmp_path):
    package = tmp_path / "site-packages/tool"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(RUN)
    (package / "kernels.py").write_text(f'\nFILL = """\n{KERNEL}"""\n')
    code = "import sys; sys.path.append('site-packages'); import tool.kernels as k, tool"
    run = check(sys.executable, "-c", f"{code}; tool.run(k.FILL)", cwd=tmp_path)
    (finding,) = run.findings
    frame = finding["stack"][0]
    assert (frame["file"], frame["line"], frame["column"]) == (str(package / "kernels.py"), 5, 31)
    assert not finding["notes"]


def test_source_in_no_file_is_saved_where_the_report_says(tmp_path):
    run = check_source(tmp_path, "#define N 1\n" + KERNEL)
    frame = run.findings[0]["stack"][0]
    assert re.fullmatch(r"program-\w{8}\.cl", frame["file"])
    path, line = re.search(r"a copy is at (.*):(\d+)", run.stderr).groups()
    assert Path(path).read_text().splitlines()[int(line) - 1] == frame["text"]
    assert stat.S_IMODE(Path(path).parent.stat().st_mode) == 0o700


def test_a_generated_suppression_outlasts_the_hash_and_hides_no_other_line(tmp_path):
    assert check_source(tmp_path, KERNEL, "--gen-suppressions", "known.toml").findings
    changed = "#define N 1\n" + KERNEL.replace("}", "    out[get_global_id(0) + 16] = 1;\n}")
    run = check_source(tmp_path, changed, "--suppressions", "known.toml")
    assert [finding["stack"][0]["line"] for finding in run.findings] == [5]
    assert run.saved["suppressed"] == 1


def test_a_suppression_that_names_the_hash_holds_once_the_file_is_found(tmp_path):
    source = KERNEL.replace("    ", "")
    name = check_source(tmp_path, source).findings[0]["stack"][0]["file"]
    entry = f'[[suppress]]\nfunction = "fill"\nfile = "{name}"\nline = %d\n'
    (tmp_path / "known.toml").write_text(entry % 3 + entry % 2)
    (tmp_path / "fill.cl").write_text("// Fills.\n" + KERNEL)
    run = check_source(tmp_path, source, "--suppressions", "known.toml")
    assert not run.findings
    (unused,) = run.saved["unused_suppressions"]
    assert "line 2" in unused


def test_a_folder_that_a_macro_names_is_searched(tmp_path):
    for name in ("kernels", "run"):
        (tmp_path / name).mkdir()
    (tmp_path / "kernels/fill.cl").write_text(KERNEL)
    flags = "--build-options", f"-D FOLDER={tmp_path / 'kernels'}"
    (finding,) = check_source(tmp_path / "run", KERNEL, *flags).findings
    assert finding["stack"][0]["file"] == str(tmp_path / "kernels/fill.cl")
