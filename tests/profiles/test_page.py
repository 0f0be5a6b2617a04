"""Using the page of a profile: on a laptop's screen, by keyboard, and with Back."""

from pathlib import Path

import pytest
from support.binaries import GMON
from support.browser import cut_off, faint_texts, leave_and_come_back, open_page

from clscope.profiles import file
from clscope.profiles.model import CallArc, Profile, ProfiledFunction, SampledInstruction
from clscope.profiles.views.page import to_html

KERNELS = Path(__file__).parents[1] / "tools/profiler/kernels-format-1.json"


def page_of(profile, folder):
    (folder / "profile.html").write_text(to_html(profile))
    return open_page(folder / "profile.html", size=(1280, 800))


def test_all_is_legible_panes_resize_and_the_keyboard_reaches_lines(tmp_path):
    with page_of(file.load(KERNELS), tmp_path) as page:
        rows = "#source .row, #assembly .row, #source-lines .entry"
        assert page.locator(rows).count() > 30
        assert cut_off(page, rows) == []
        assert faint_texts(page) == []

        pane = page.locator(".pane:has(#assembly)")
        before = pane.bounding_box()
        page.mouse.move(before["x"], 400)
        page.mouse.down()
        page.mouse.move(before["x"] - 200, 400)
        page.mouse.up()
        assert pane.bounding_box()["width"] == pytest.approx(before["width"] + 200, abs=2)
        pane.locator(".handle").dblclick()
        assert pane.bounding_box() == before

        hottest = int(page.inner_text("#source .lit .gutter"))
        page.focus("#show-assembly")
        for key in ("Tab", "ArrowUp", "ArrowUp", "Enter"):
            page.keyboard.press(key)
        assert int(page.inner_text("#source .lit .gutter")) < hottest
        page.focus(".scroll:has(#assembly)")
        for key in ("ArrowDown", "Enter"):
            page.keyboard.press(key)
        assert page.locator("#assembly .row.lit:focus").count() == 1

        for view in ("flat", "model", "host"):
            page.click(f"[data-view={view}]")
            assert faint_texts(page) == []


def test_after_back_the_controls_agree_with_what_is_shown(tmp_path):
    with page_of(file.load(GMON / "profile-1.json"), tmp_path) as page:
        page.select_option("#graph-threshold", "10")
        page.click("[data-view=flat]")
        page.fill("#flat-search", "even")
        page.click("#lines a:has-text('mix.h:7')")
        function = page.inner_text("#assembly-title")
        page.check("#show-bytes")
        page.fill("#source-search", "main")
        page.click("#source-functions .entry")
        assert page.inner_text("#source-file option:checked") == "cycle.cpp"

        page.go_back()
        assert page.inner_text("#source-file option:checked") == "mix.h"
        assert page.get_attribute("#source-functions .lit", "title") == function
        leave_and_come_back(page)
        assert page.inner_text("#source-file option:checked") == "mix.h"
        assert page.get_attribute("#source-functions .lit", "title") == function
        assert page.is_checked("#show-bytes") and page.is_visible("#assembly .bytes >> nth=0")
        page.click("[data-view=flat]")
        assert page.input_value("#flat-search") == "even"
        assert page.locator("#flat tbody tr").count() == 1
        page.click("[data-view=graph]")
        assert (page.input_value("#graph-threshold"), page.locator(".node").count()) == ("10", 8)


def test_a_label_finds_its_function(tmp_path):
    code = (SampledInstruction(0, "90", "nop", 9, label="EX1"),)
    functions = (ProfiledFunction("axpy", 9, instructions=code), ProfiledFunction("main", 1))
    with page_of(Profile("app", 10, functions, calls=(CallArc(1, 0, 1),)), tmp_path) as page:
        page.fill("#graph-search", "ex1")
        assert "axpy" in page.text_content(".node.found")
        assert "EX1 in axpy" in page.inner_text("#graph-details")
        assert faint_texts(page) == []
        page.click("[data-view=flat]")
        page.fill("#flat-search", "EX1")
        assert page.locator("#flat tbody a").all_inner_texts() == ["axpy"]
