"""A fault in a helper is one report in every view, and stays several findings in the data."""

import json
import re
import sys

import pytest
from support import check, clscope
from support.scripted import running, wait_until

import clscope as api

SOURCE = """\
int fetch(global int *data, int i) {
    return data[i + 1];
}
kernel void rows(global int *data) {
    int first = fetch(data, 63);
    data[get_global_id(0)] = first + fetch(data, 64);
}
kernel void columns(global int *other) {
    other[get_global_id(0)] = fetch(other, 63);
}
kernel void stray(global int *data) {
    data[get_global_id(0) + 1] = 0;
}
"""

BUILDS = """\
import pyopencl as cl
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
body = "kernel void k(global int *p) {\\n" + "  p[4 + N] = 1;\\n" * 2 + "}\\n"
for n in range(3):
    program = cl.Program(context, "#define PAD\\n" * n + f"#define N {n}\\n" + body).build()
    program.k(queue, (1,), None, cl.Buffer(context, cl.mem_flags.READ_WRITE, 16)).wait()
"""


@pytest.fixture
def host(scripted_host, tmp_path, monkeypatch):
    (tmp_path / "k.cl").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return [scripted_host[0], "k.cl"]


def test_callers_and_kernels_are_summed_up_in_every_view(host, tmp_path):
    flags = ["--sarif", "out.sarif", "--html", "out.html"]
    run = check(*host, "rows", "columns", "stray", flags=flags)
    assert run.returncode == 1 and len(run.findings) == 4
    (tmp_path / "out.json").write_text(json.dumps(run.saved))
    results = api.load("out.json")
    assert results.errors == 4
    again = clscope("report", "out.json").stdout
    assert again == f"{results}\n"
    for text in (run.stderr, again):
        assert len(re.findall(r"^error\[", text, re.M)) == 2
        assert re.search(
            r"error  out-of-bounds-read +k.cl:2:12 +192  3 call stacks in 2 kernels\n", text
        )
        assert re.search(r"write +k.cl:12:\d+ +1\n\nclscope: 2 errors in 3 launches", text)
    page = (tmp_path / "out.html").read_text()
    assert page.count("<article") == 2
    read, _ = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    assert (read["occurrenceCount"], len(read["stacks"])) == (192, 3)
    for text in (again, page, read["message"]["text"]):
        for line in ("called from k.cl:6, k.cl:9", "in kernel columns", "with `other`"):
            assert f"also {line}" in text
        assert "seen 192 times" in text


def test_build_variants_share_a_report_but_twin_lines_do_not(tmp_path):
    (tmp_path / "builds.py").write_text(BUILDS)
    run = check(sys.executable, "builds.py", cwd=tmp_path)
    assert len(run.findings) == 6 and "clscope: 2 errors in 3 launches" in run.stderr
    (tmp_path / "out.json").write_text(json.dumps(run.saved))
    assert clscope("report", tmp_path / "out.json").stdout.count("also in 2 other builds") == 2


def test_the_limit_counts_reports(host):
    run = check(*host, "rows", "stray", "columns", flags=["--max-findings", "1"])
    assert len(run.findings) == 3 and run.kinds == ["out-of-bounds-read"]
    assert "1 more finding not shown" in run.stderr and "2 errors in" in run.stderr


def test_a_caller_that_comes_after_the_report_is_in_the_table(host, tmp_path):
    with running(tmp_path, *host, "columns", "echo", "rows") as run:
        wait_until(lambda: "seen 64 times" in run.stderr)
        run.process.stdin.write("go on\n")
        run.process.stdin.flush()
        assert run.finish() == 1
        assert len(re.findall(r"^error\[", run.stderr, re.M)) == 1
        assert re.search(r" 192  3 call stacks in 2 kernels\n\nclscope: 1 error in", run.stderr)


def test_a_new_caller_does_not_hide_in_an_old_report(host, tmp_path):
    clscope("check", "--json", "old.json", "--", *host, "rows")
    clscope("check", "--json", "new.json", "--", *host, "rows", "columns")
    run = clscope("report", "new.json", "--baseline", "old.json", "--sarif", "out.sarif")
    assert run.returncode == 1 and "called from columns at k.cl:9" in run.stdout
    assert "k.cl:2: as in the baseline (2 findings)" in run.stdout
    results = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    states = [(each["baselineState"], each["occurrenceCount"]) for each in results]
    assert states == [("unchanged", 128), ("new", 64)]


def test_suppressing_one_kernel_leaves_the_other(host, tmp_path):
    (tmp_path / "known.toml").write_text('[[suppress]]\nkernel = "rows"\n')
    run = check(*host, "rows", "columns", flags=["--suppressions", "known.toml"])
    assert run.returncode == 1 and "in launch 2 of columns" in run.stderr
    assert "2 findings suppressed" in run.stderr and "also" not in run.stderr
