"""The page of an analysis shows what each device computed and ran."""

from dataclasses import replace

import pytest
from support import clscope, pocl_runtime
from support.browser import cut_off, faint_texts, leave_and_come_back, open_page
from support.sessions import write_session

from clscope.results.run import Results
from clscope.tools.analyze import page as analysis_page
from clscope.tools.analyze import ranking, table
from clscope.tools.analyze.results import (
    Analysis,
    DeviceFacts,
    Measurement,
    PageContent,
    TrialResult,
)

WRONG_ON_POCL = """kernel void count(global float *c) {
    int i = get_global_id(0);
    c[i] = i;
#ifdef POCL_DEVICE_ADDRESS_BITS
    if (get_local_size(0) == 16) c[i] = -7;
#endif
}
"""
SESSION = """
format = 1
source = "kernel.cl"
variables.c.count = 4096
[configurations.chosen]
kernel = "count"
global = 4096
local = [16, 64]
iterations = 2
expected.c.range = true
[configurations.default]
kernel = "count"
global = 4096
iterations = 2
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pocl_runtime()
    folder = tmp_path_factory.mktemp("analysis")
    session = write_session(folder, SESSION, WRONG_ON_POCL)
    cache = {"POCL_CACHE_DIR": folder / "timed"}
    run = clscope("analyze", session, "--device=pocl", "--checks=memory", "-o", folder, env=cache)
    assert run.returncode == 1, run.stderr
    return folder


def test_each_devices_and_each_wrong_trials_outputs_are_labelled(folder):
    with open_page(folder / "report.html") as page:
        page.click("[data-tab=variables]")
        wrong, right = page.locator(".is-wrong.output"), page.locator(".is-right.output")
        assert wrong.locator(".run").all_inner_texts() == ["on pocl: local 16"]
        assert wrong.locator(".head span").first.inner_text() == "-7"
        assert right.locator(".run").all_inner_texts() == [
            "on pocl: local 64",
            "on clscope, under the checks: local 16; local 64",
        ]
        assert faint_texts(page) == []


def test_the_source_tab_has_the_forms_that_pocl_timed(folder):
    timed = {each.parent.name for each in folder.glob("timed/*/*/count/*/*.so")}
    with open_page(folder / "report.html") as page:
        page.click("[data-tab=source]")
        assert "timed, 64-1-1-goffs0-smallgrid" in page.inner_text(".form:visible")
        page.select_option("#assembly", index=1)
        leave_and_come_back(page)
        assert "on pocl, in default" in page.inner_text("#assembly option:checked")
        form = page.inner_text(".form:visible").partition("timed, ")[2].split(";")[0].rstrip(".")
        assert form in timed - {"64-1-1-goffs0-smallgrid", "16-1-1-goffs0-smallgrid"}

        page.focus("#files .scroll")
        for key in ("Home", "ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        assert "c[i] = i" in page.inner_text("#files .lit")
        assert page.locator("#assemblies .lit:visible").count() > 0
        assert faint_texts(page) == []
        page.set_viewport_size({"width": 810, "height": 600})
        assert cut_off(page, "#files .row") == []


def rivals():
    """Two configurations that do one job. Each has one valid trial, and those two are as fast."""

    def trial(configuration, choice, status, *samples):
        measured = Measurement("d", status, "" if status == "ok" else "why", samples)
        if samples:
            measured = replace(measured, time=ranking.spread_of(samples))
        return TrialResult(configuration, choice, {}, (), 0, 0, 0, 0, (measured,))

    trials = (
        trial("a", "lost", "failed"),
        trial("a", "slower", "ok", 9, 10, 11, 12, 13),
        trial("b", "hasty", "wrong", 1, 1, 1, 1, 1),
        trial("b", "faster", "ok", 8, 9, 10, 11, 12),
    )
    verdicts = tuple(
        ranking.verdict(
            "d",
            names,
            {n: t.measurements[0] for n, t in enumerate(trials) if t.configuration in names},
            str,
        )
        for names in (("a",), ("b",), ("a", "b"))
    )
    return Analysis("s.toml", "k.cl", "", "", (DeviceFacts("d"),), trials, verdicts, Results(0, ()))


def test_nothing_is_best_without_a_clear_winner_and_failures_sort_last(tmp_path):
    analysis = rivals()
    assert ",yes," not in table.to_csv(analysis)
    content = PageContent("", (), {}, ())
    (tmp_path / "report.html").write_text(analysis_page.render(analysis, content))
    with open_page(tmp_path / "report.html") as page:
        assert page.locator(".is-best, .won").count() == 0
        assert page.inner_text(".verdict").startswith("a, b: no clear winner")
        for heading in ("Median", "Kernel time", "Result"):
            for _ in ("ascending", "descending"):
                page.click(f"th:text('{heading}')")
                results = page.locator(".device .badge").all_inner_texts()
                assert results == ["tied", "tied", "wrong", "failed"]
        page.click("th:text('Median')")
        assert "faster" in page.inner_text(".device tbody tr >> nth=0")
        assert faint_texts(page) == []
