"""`clscope analyze`: verdicts, lost trials, and the report."""

import csv
import json
import re
from pathlib import Path

import pytest
from support import clscope, pocl_runtime, vendors_folder
from support.browser import open_page
from support.sessions import ADD, write_session

from clscope.tools.analyze import ranking
from clscope.tools.analyze.results import Measurement

MODES = """
kernel void fill(global int *out) {
    int i = get_global_id(0);
    if (MODE == 1) return;
    if (MODE == 2) out[i + (1L << 44)] = 1;
    if (MODE == 3) while (((volatile global int *)out)[i] == 0);
    out[i] = i;
}
"""
MODES_SESSION = """
format = 1
source = "kernel.cl"
variables.out.count = 64
[configurations.fill]
kernel = "fill"
global = 64
iterations = 5
defines.MODE = [1, 2, 3, 0]
expected.out.range = true
"""


@pytest.fixture
def only_pocl(tmp_path):
    return {"OCL_ICD_VENDORS": vendors_folder(tmp_path / "vendors", pocl_runtime())}


def test_from_new_to_a_report_in_a_browser(tmp_path, only_pocl):
    (tmp_path / "add.cl").write_text(ADD)
    clscope("new", "add.cl", cwd=tmp_path)
    run = clscope("analyze", "add.toml", "--device", "pocl", cwd=tmp_path, env=only_pocl)
    assert run.returncode == 0, run.stderr
    (row,) = csv.DictReader((tmp_path / "add-analysis" / "analysis.csv").read_text().splitlines())
    assert (row["global_size"], row["local_size"], row["status"]) == ("65536", "32", "ok")
    assert 0 < float(row["minimum_s"]) <= float(row["median_s"]) <= float(row["maximum_s"])
    assert float(row["write_s"]) > 0
    with open_page(tmp_path / "add-analysis" / "report.html") as page:
        assert page.locator("aside circle").count() == 20
        page.click("[data-tab=variables]")
        assert page.locator(".histogram:visible").count() == 3
        page.click("[data-tab=source]")
        page.select_option("#assemblies select", index=1)
        assert "Add_1D on clscope" in page.inner_text("#assembly option:checked")
        page.click('#files [data-line="5"]')
        assert "add" in " ".join(page.locator("#assemblies .lit:visible").all_inner_texts())
    assert "already exists" in clscope("analyze", "add.toml", cwd=tmp_path).stderr


def test_wrong_crashing_and_hanging_trials_lose_only_themselves(tmp_path, only_pocl):
    path = write_session(tmp_path, MODES_SESSION, MODES)
    run = clscope("analyze", path, "--device=pocl", "--timeout=4", "-o", tmp_path, env=only_pocl)
    assert run.returncode == 1, run.stderr
    saved = json.loads((tmp_path / "analysis.json").read_text())
    lazy, wild, endless, right = (trial["measurements"][0] for trial in saved["trials"])
    assert (lazy["status"], right["status"]) == ("wrong", "ok")
    assert "63 of 64 values of `out` differ" in lazy["cause"]
    assert "SIGSEGV" in wild["cause"]
    assert "past the end of `out`" in wild["cause"]
    assert "timed out" in endless["cause"]
    assert [verdict["winner"] for verdict in saved["verdicts"]] == [3]


def test_markup_stays_text_and_our_device_stands_in(tmp_path):
    evil = "<img src=x onerror=alert(1)>"
    (tmp_path / f"{evil}.cl").write_text(
        f"kernel void k(global int *x) {{ x[get_global_id(0) + 1] = 1; }} // </script>{evil}\n"
    )
    (tmp_path / f"{evil}.toml").write_text(f"""
        format = 1
        source = "{evil}.cl"
        variables."{evil}".count = 8
        configurations."={evil}" = {{ kernel = "k", global = 8, arguments.x = "{evil}" }}
    """)
    # No runtime is to be found, not even one that pip has put in this environment.
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.prefix = {str(tmp_path)!r}")
    hidden = ("INTEL_OPENCL_PREFIX", "CONDA_PREFIX", "VIRTUAL_ENV", "PYTHONPATH")
    env = {"OCL_ICD_VENDORS": vendors_folder(tmp_path / "none"), **dict.fromkeys(hidden, tmp_path)}
    run = clscope("analyze", f"{evil}.toml", "-o", ".", cwd=tmp_path, env=env)
    assert run.returncode == 1, run.stderr
    assert f"clscope,'={evil}," in (tmp_path / "analysis.csv").read_text()
    with open_page(tmp_path / "report.html") as page:
        for tab in ("execution", "variables", "findings", "source", "session"):
            page.click(f"[data-tab={tab}]")
            assert evil in page.inner_text(f"#{tab}-tab")
        assert page.locator("img").count() == 0


def test_an_analysis_of_format_1_still_opens(tmp_path):
    stored = Path(__file__).with_name("stored") / "analysis-1.json"
    run = clscope("report", stored)
    assert run.returncode == 0, run.stderr
    assert "scale: " + json.loads(stored.read_text())["verdicts"][0]["text"] in run.stdout
    (tmp_path / "newer.json").write_text(stored.read_text().replace('"format": 1', '"format": 2'))
    assert "has format 2" in clscope("report", tmp_path / "newer.json").stderr


def judged(*trials):
    measurements = {
        index: Measurement("d", status, "", samples, ranking.spread_of(samples))
        for index, (status, samples) in enumerate(trials)
    }
    return ranking.verdict("d", ("c",), measurements, str)


def test_a_winner_must_stand_clear_of_the_noise():
    noisy, steady = (8, 9, 10, 11, 12), (20, 20, 20, 20, 20)
    assert judged(("ok", steady), ("ok", noisy)).winner == 1
    tied = judged(("ok", noisy), ("ok", (9, 10, 11, 12, 13)), ("ok", steady))
    assert (tied.winner, tied.contenders) == (None, (0, 1))
    assert tied.text.startswith("no clear winner")
    assert judged(("ok", (1,)), ("ok", (2,))).winner is None


def test_an_invalid_trial_never_wins():
    fast, slow = (1,) * 5, (2,) * 5
    for status in ("wrong", "faulty", "unchecked"):
        assert judged((status, fast), ("ok", slow)).winner == 1
    assert judged(("ok", fast), ("differs", slow)).winner is None


def test_findings_end_with_the_table_of_a_check(tmp_path):
    source = MODES.replace("return;", "out[-1] = out[64];")
    session = write_session(tmp_path, MODES_SESSION.replace("[1, 2, 3, 0]", "1"), source)
    run = clscope("analyze", session, "--device", "clscope", "--checks", "memory", cwd=tmp_path)
    rows = re.findall(r"^  error  (\S+) +kernel.cl:4:\d+ +(\d+)$", run.stderr, re.MULTILINE)
    assert sorted(rows) == [("out-of-bounds-read", "64"), ("out-of-bounds-write", "64")]
    assert "clscope: 2 errors in 1 launch of 1 kernel (checked: memory)" in run.stderr
