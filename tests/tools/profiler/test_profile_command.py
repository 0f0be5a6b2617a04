"""`clscope profile` as a user runs it, and the views of what it saves."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import clscope
from support.browser import open_page
from support.profiles import line_of

from clscope.profiles import file
from clscope.profiles.model import hot_lines
from clscope.profiles.views.page import to_html
from clscope.profiles.views.trace import to_trace

HERE = Path(__file__).parent
PROGRAM = (sys.executable, HERE / "transposes.py")
SOURCE = (HERE / "transpose.cl").read_text()
STRIDED, CONFLICTED = line_of(SOURCE, "out[x * n + y]"), line_of(SOURCE, "= tile[lx][ly]")
STORED = HERE / "kernels-format-1.json"
ITEMS = 512 * 512


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    outputs = ("--json", "p.json", "--html", "p.html", "--trace", "trace-%r.json")
    flags = ("--counts", "--gpu-model", "--rate", 10000)
    done = clscope("profile", *flags, *outputs, "--", *PROGRAM, cwd=folder)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(done=done, folder=folder, profile=file.load(folder / "p.json"))


def test_the_program_keeps_its_output_and_the_summary_ends_with_hints(run):
    assert run.done.stdout == "naive True\ntiled True\npadded True\n"
    tables, hints = run.done.stderr.split("\nHints")
    for title in ("Kernels", "Hot lines", "Launches", "Transfers", "Builds", "Operations"):
        assert f"\n{title}" in tables
    assert "a model, not a measurement" in tables
    assert re.findall(r"\d\. (\S+) at transpose.cl:(\d+) in (\w+)", hints) == [
        ("uncoalesced", str(STRIDED), "naive"),
        ("bank-conflict", str(CONFLICTED), "tiled"),
    ]


def test_the_hosts_side(run):
    host = run.profile.host
    assert {(n.kernel, n.global_size, n.local_size, n.count) for n in host.launches} == {
        (name, (512, 512), (16, 16), count)
        for name, count in (("naive", 40), ("tiled", 2), ("padded", 1))
    }
    assert {each.command: (each.count, each.bytes) for each in host.transfers} == {
        "clEnqueueWriteBuffer": (1, 4 * ITEMS),
        "clEnqueueReadBuffer": (3, 12 * ITEMS),
    }
    assert ("clBuildProgram", "transpose.cl") in [(b.command, b.subject) for b in host.builds]
    busy = sum(each.seconds for each in (*host.launches, *host.builds))
    assert 0 < busy + host.counting_seconds < host.seconds


def test_the_trace_has_a_slice_for_each_command_and_none_overlap_on_a_track(run):
    events = json.loads((run.folder / "trace-0.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert sum(event["cat"] == "launch" for event in slices) == 43
    assert sum(event["cat"] == "transfer" for event in slices) == 4
    ends = {event["tid"]: 0 for event in events if event["name"] == "thread_name"}
    for event in slices:
        assert event["ts"] >= ends[event["tid"]] - 1e-3
        ends[event["tid"]] = event["ts"] + event["dur"]


def test_builds_that_overlap_get_a_track_each(run):
    build = next(event for event in run.profile.host.timeline if event.category == "build")
    host = replace(run.profile.host, timeline=(build, replace(build, start=build.start + 1)))
    events = json.loads(to_trace(replace(run.profile, host=host)))["traceEvents"]
    assert len({event["tid"] for event in events if event["ph"] == "X"}) == 2


def test_report_shows_it_again_in_any_view(run):
    again = clscope("report", "p.json", "--trace", "again.json", cwd=run.folder)
    assert again.stdout == run.done.stderr
    assert (run.folder / "again.json").read_text() == (run.folder / "trace-0.json").read_text()
    listing = clscope("report", "p.json", "--annotate", "naive", cwd=run.folder).stdout
    assert re.search(rf"{40 * ITEMS:,} +{STRIDED} +out\[x \* n \+ y\]", listing)
    assert re.search(r"c3 +ret", listing)


def test_a_baseline_shows_what_changed(run):
    flags = ("--counts", "--kernel", "naive", "--launch", "1-10", "--baseline", "p.json")
    done = clscope("profile", *flags, "--", *PROGRAM, cwd=run.folder)
    assert re.search(r"40 +10 +-75% +launches +naive", done.stderr)
    assert re.search(rf"{320 * ITEMS:,} +{80 * ITEMS:,} +-75% +global bytes +naive", done.stderr)
    assert re.search(r"gone +time +tiled", done.stderr)
    assert "43 launches" in done.stderr


def test_the_page_opens_at_the_hottest_line_and_leads_everywhere(run):
    with open_page(run.folder / "p.html") as page:
        assert page.inner_text("#source .row.lit .gutter") == str(hot_lines(run.profile)[0].line)
        assert page.locator("#assembly .row.lit").count() > 0

        page.click("[data-view=model]")
        page.click(f"#hints a[data-line='{CONFLICTED}']")
        assert page.inner_text("#assembly-title") == "tiled"
        assert page.inner_text("#source .row.lit .runs") == "524 k"
        assert page.inner_text("#source .row.lit .flag") == "8x bank"
        assert "pad each row" in page.inner_text("#source .callout")
        assert page.inner_text("#source .callout code") == "tile"
        assert "tile" in page.locator("#hints code").all_text_contents()
        assert "524,288 local loads" in page.inner_text("#source-details")

        page.click("[data-view=flat]")
        page.click("#kernels a:text('padded')")
        assert page.inner_text("#assembly-title") == "padded"
        page.uncheck("#show-assembly")
        assert not page.is_visible("#assembly")

        page.click("[data-view=host]")
        assert page.locator("#timeline .track.launch i").count() > 0
        page.click("#launches th:text('Launches')")
        assert page.locator("#launches td:nth-last-child(2)").all_inner_texts() == [
            "naive",
            "tiled",
            "padded",
        ]


def with_keys_of(model, data):
    """`data`, without the keys that have been added since `model` was saved."""
    if isinstance(model, dict):
        return {key: with_keys_of(value, data[key]) for key, value in model.items()}
    if isinstance(model, list):
        return [with_keys_of(*pair) for pair in zip(model, data, strict=True)]
    return data


def test_a_stored_profile_opens_whole_and_its_text_stays_text(tmp_path):
    stored = json.loads(STORED.read_text())
    assert with_keys_of(stored, json.loads(file.to_json(file.load(STORED)))) == stored
    hostile = json.dumps('</script><img src=x onerror=alert(1)>"')[1:-1]
    text = re.sub(r"tiled|transpose\.cl|clBuildProgram", lambda _: hostile, STORED.read_text())
    (tmp_path / "p.html").write_text(to_html(file.from_data(json.loads(text), "p")))
    with open_page(tmp_path / "p.html") as page:
        page.click("[data-view=model]")
        page.click(f"#hints a[data-line='{CONFLICTED}']")
        assert "onerror" in page.inner_text("#assembly-title")
        assert page.locator("img").count() == 0


def test_a_session_is_profiled():
    session = HERE.parents[2] / "examples/sessions/sum.toml"
    done = clscope("profile", session, "--counts", "--json", "-")
    (kernel,) = json.loads(done.stdout)["kernels"]
    assert (done.returncode, kernel["name"], kernel["launches"]) == (0, "sum", 2)
    assert kernel["counts"]["memory"]["global"]["loads"] == 16384 + 128
    assert "fewer than 100 samples" in " ".join(done.stderr.split())


def test_a_program_that_dies_still_has_its_profile():
    done = clscope("profile", "--flat", "--", *PROGRAM, "abort")
    assert done.returncode == 134
    assert "ended by SIGABRT" in done.stderr
    assert "43 launches" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--json", "absent/p.json"), "its folder does not exist"),
        (("--json", "p", "--trace", "p"), "two outputs"),
        (("--baseline", "absent.json"), "absent.json"),
        (("--warp", "1000"), "--warp"),
    ],
)
def test_a_mistake_is_found_before_the_program_runs(flags, message, tmp_path):
    done = clscope("profile", *flags, "--", "echo", "ran", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_program_without_opencl_is_no_success():
    done = clscope("profile", "--", "true")
    assert done.returncode == 2
    assert "OpenCL" in done.stderr
