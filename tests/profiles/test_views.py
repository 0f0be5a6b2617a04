"""Saved profiles, and their views: text, Graphviz and the page."""

import json
import random
from dataclasses import replace

import pytest
from support import clscope, needs
from support.binaries import GMON, run
from support.browser import open_page

from clscope.errors import ClscopeError
from clscope.profiles import file
from clscope.profiles.changes import compare
from clscope.profiles.model import (
    CallArc,
    Note,
    Profile,
    ProfiledFunction,
    ProfiledSource,
    ProfileFrame,
    SampledInstruction,
    SampledLine,
)
from clscope.profiles.views.dot import to_dot
from clscope.profiles.views.outputs import ProfileViews, text
from clscope.profiles.views.page import to_html
from clscope.views.report import plain

SAVED = GMON / "profile-1.json"
HOSTILE = '</script><img src=x onerror=alert(1)>"\\\x1b[2J<!--'


@pytest.fixture
def profile():
    return file.load(SAVED)


def page_of(profile, folder, comparison=None):
    (folder / "profile.html").write_text(to_html(profile, comparison))
    return open_page(folder / "profile.html")


def hostile_profile():
    code = (
        SampledInstruction(
            0, "90", HOSTILE, 5, (ProfileFrame(HOSTILE, HOSTILE, 1),), HOSTILE, HOSTILE
        ),
    )
    lines = (SampledLine(HOSTILE, 1, HOSTILE, 5),)
    return Profile(
        program=HOSTILE,
        total_samples=5,
        functions=(
            ProfiledFunction(HOSTILE, 5, file=HOSTILE, line=1, lines=lines, instructions=code),
        ),
        calls=(CallArc(0, 0, 1),),
        sources=(ProfiledSource(HOSTILE, text=HOSTILE),),
        notes=(Note("", HOSTILE),),
    )


def test_format_1_opens_whole_and_shows_alone(profile):
    assert file.from_data(json.loads(file.to_json(profile)), "again") == profile
    shown = plain(text(profile, ProfileViews(annotate=("fib",))))
    assert "v >> 29" in shown
    assert "imul" in shown


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format 2"),
        ({"kind": "findings"}, "holds no profile"),
        ({"total_samples": 1}, "do not add up"),
        ({"sample_period": float("nan")}, "negative, or too large"),
        ({"functions": [{"name": "f"}]}, "samples is missing"),
        ({"calls": [{"caller": 0, "callee": 99, "count": 1}]}, "not there"),
    ],
)
def test_an_unsound_file_is_refused(change, message):
    with pytest.raises(ClscopeError, match=message):
        file.from_data(json.loads(SAVED.read_text()) | change, "profile.json")


def test_a_comparison_tells_change_from_noise():
    def of(period, **samples):
        functions = tuple(ProfiledFunction(name, count) for name, count in samples.items())
        return Profile("app", sum(samples.values()), functions, sample_period=period)

    after = of(0.001, slower=3000, steady=1050, new=400)
    comparison = compare(of(0.01, slower=100, steady=100, gone=50), after)
    assert [
        (each.name, round(each.difference, 2), each.is_noise) for each in comparison.functions
    ] == [
        ("slower", 2.0, False),
        ("gone", -0.5, False),
        ("new", 0.4, False),
        ("steady", 0.05, True),
    ]
    assert "+200%" in plain(text(after, ProfileViews(), comparison))


def test_report_shows_a_saved_profile_in_any_view(tmp_path):
    page, graph = tmp_path / "page.html", tmp_path / "graph.dot"
    done = clscope("report", SAVED, "--baseline", SAVED, "--html", page, "--dot", graph)
    assert done.returncode == 0, done.stderr
    assert "Changes since the baseline" in done.stdout
    assert "demo::fib(int)" in graph.read_text()
    assert "demo::fib(int)" in page.read_text()
    assert "does not apply" in clscope("report", SAVED, "--sarif", tmp_path / "x").stderr


def test_a_shortened_table_still_adds_up(profile):
    shown = plain(text(profile, ProfileViews(flat=True, top=2)))
    assert any("68" in line and "8 more functions" in line for line in shown.splitlines())


def test_graphviz_reads_the_graph(profile):
    drawn = json.loads(run(needs("dot"), "-Tjson0", input=to_dot(profile)))
    assert len(drawn["edges"]) == len(profile.calls)
    assert "&lt;img" in run("dot", "-Tsvg", input=to_dot(hostile_profile()))


def test_users_text_stays_text(tmp_path):
    profile = hostile_profile()
    assert "\x1b" not in plain(text(profile, ProfileViews(flat=True, annotate=(HOSTILE,))))
    with page_of(profile, tmp_path, compare(profile, profile)) as page:
        for view in ("graph", "flat", "source"):
            page.click(f"[data-view={view}]")
        assert page.locator("img").count() == 0
        assert "<img src=x" in page.inner_text("#source")


def test_the_page_leads_from_the_graph_to_the_disassembly(profile, tmp_path):
    with page_of(profile, tmp_path) as page:

        def box(name):
            return page.locator(".node", has_text=name)

        assert page.locator(".node").count() == 10
        assert (
            box("burn(int)").bounding_box()["height"] > box("burn(double)").bounding_box()["height"]
        )
        width = box("main").bounding_box()["width"]
        page.click("#zoom-in")
        assert box("main").bounding_box()["width"] > width
        page.fill("#graph-search", "BURN")
        assert page.locator(".node.found").count() == 2
        page.fill("#graph-search", "")
        page.select_option("#graph-threshold", "10")
        assert page.locator(".node").count() == 8
        page.click(".cluster text")
        assert page.locator(".node").count() == 1
        page.click(".node")
        box("fib").click()
        page.click("text=Focus")
        assert page.locator(".node").count() == 2
        page.click("text=Source and disassembly")
        assert "v >> 29" in page.inner_text("#source .lit") or "rounds" in page.inner_text(
            "#source .lit"
        )
        page.click("#source .row:has-text('v >> 29')")
        assert "imul" in "".join(page.locator("#assembly .lit").all_inner_texts())
        page.click("#assembly .row:has-text('push') >> nth=0")
        assert page.inner_text("#source-path").endswith("cycle.cpp")
        page.go_back()
        assert page.is_visible("#graph")

        page.click("[data-view=flat]")
        page.click("#flat th:has-text('Calls')")
        assert page.inner_text("#flat tbody a >> nth=0") == "demo::fib(int)"
        page.fill("#flat-search", "even")
        assert page.locator("#flat tbody tr").count() == 1
        page.click("#lines a:has-text('mix.h:7')")
        assert "v >> 29" in page.inner_text("#source .lit")


def test_without_calls_the_page_opens_at_the_hottest_line(tmp_path):
    lines = (SampledLine("k.cl", 2, "k", 1), SampledLine("k.cl", 400, "k", 9))
    source = ProfiledSource("k.cl", text="\n".join(f"int line{n};" for n in range(1, 600)))
    profile = Profile(
        "app", 10, (ProfiledFunction("k", 10, lines=lines),), "kernels", sources=(source,)
    )
    with page_of(profile, tmp_path) as page:
        assert "line400;" in page.inner_text("#source .lit")
        assert 0 < page.locator("#source .lit").bounding_box()["y"] < 800


def test_a_large_graph_is_thinned_and_search_reaches_the_rest(tmp_path):
    chance = random.Random(3)
    functions = tuple(
        ProfiledFunction(f"f{n}_", 2000 // (n + 1), file=f"src/{n % 9}.c") for n in range(2000)
    )
    calls = tuple(CallArc(chance.randrange(n), n, 5) for n in range(1, 2000) for _ in range(3))
    profile = Profile("app", sum(f.samples for f in functions), functions, calls=calls)
    with page_of(replace(profile, sample_period=0.01), tmp_path) as page:
        assert "of 2,000 functions" in page.inner_text("#graph-status")
        page.fill("#graph-search", "f1999_")
        page.press("#graph-search", "Enter")
        assert "f1999_" in page.text_content(".node.lit")
