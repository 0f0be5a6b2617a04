"""The page of `clscope compile --html`, in a browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import clscope
from support.browser import cut_off, faint_texts, leave_and_come_back, open_page

HOSTILE = '// </script><img src=x onerror="alert(1)">\n'


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "<b>.cl").write_text(Path(__file__).with_name("kernels.cl").read_text() + HOSTILE)
    run = clscope("compile", "<b>.cl", "--html", "page.html", cwd=folder)
    assert (run.returncode, run.stdout) == (0, "")
    return folder / "page.html"


def lit(page, pane, kind="lit"):
    return page.locator(f"#{pane} .row.{kind} .text").all_text_contents()


def test_pointing_searching_and_picking(path):
    with open_page(path) as page:
        assert page.inner_text("h1") == "<b>.cl"
        page.locator("#source .row", has_text="return x * x").hover()
        assert any("fmul" in text for text in lit(page, "ir"))
        assert any("mul" in text for text in lit(page, "assembly"))

        page.locator("#assembly .row.lit").first.click()
        page.mouse.move(0, 0)
        assert lit(page, "source") == ["static float square(float x) { return x * x; }"]
        assert len(lit(page, "source", "called")) == 2
        assert "in square, inlined into energy at <b>.cl:11" in page.inner_text("#status")

        page.select_option("#kernel", label="reverse")
        assert page.locator("#assembly .row").first.inner_text().strip() == "reverse:"
        assert "64 bytes" in page.locator(".summary:visible").inner_text()

        page.fill("#search", "TILE[")
        page.press("#search", "Enter")
        assert page.inner_text("#matches") == "2 of 3"
        assert "tile[l] =" in lit(page, "source", "current")[0]
        page.fill("#search", "onerror")
        assert lit(page, "source", "found") == [HOSTILE.strip()]


def test_it_follows_the_dark_theme_and_can_leave_it(path):
    def brightness(page):
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0])

    with open_page(path, dark=True) as page:
        assert brightness(page) < 60
        page.click("#theme")
        assert brightness(page) > 200


def test_a_large_listing_is_compressed(tmp_path):
    filler = "// The same words, line after line.\n" * 40_000
    (tmp_path / "k.cl").write_text(f"kernel void k(global float *é) {{ *é *= 3; }}\n{filler}")
    assert clscope("compile", "k.cl", "--html", "page.html", cwd=tmp_path).returncode == 0
    assert (tmp_path / "page.html").stat().st_size < len(filler) / 10
    with open_page(tmp_path / "page.html") as page:
        page.wait_for_function("() => document.querySelector('#source .row')")
        page.hover("#source .row[data-row='0']")
        assert "*é *= 3" in lit(page, "source")[0]
        assert any("mul" in text for text in lit(page, "assembly"))


def test_long_lines_wrap_and_a_line_below_them_is_brought_into_view(tmp_path):
    filler = f"// {'many words ' * 20}\n" * 700
    (tmp_path / "k.cl").write_text(f"{filler}kernel void k(global int *a) {{ *a *= 3; }}\n{filler}")
    assert clscope("compile", "k.cl", "--html", "page.html", cwd=tmp_path).returncode == 0
    with open_page(tmp_path / "page.html", size=(1280, 800)) as page:
        expect(page.locator("#source .row", has_text="kernel void")).to_be_in_viewport(ratio=1)
        assert cut_off(page, "#source .row[data-row='699']") == []


def test_a_line_or_an_address_of_another_kernel_switches_to_it(path):
    with open_page(path) as page:
        line = page.locator("#source .row", has_text="at = next[at]")
        line.hover()
        assert "in walk: click to switch" in page.inner_text("#status")
        line.click()
        assert page.inner_text("#kernel option:checked") == "walk"
        assert "walk" in page.inner_text(".summary:visible")
        assert lit(page, "assembly")
        page.locator("#source .row", has_text="__local float tile").click()
        assert page.inner_text("#kernel option:checked") == "reverse"
        page.fill("#search", "<b>.cl:17")
        assert page.inner_text("#kernel option:checked") == "scale"
        assert "out[i] = energy" in lit(page, "source", "current")[0]

        page.select_option("#kernel", label="walk")
        page.locator("#source .row", has_text="at = next[at]").click()
        addresses = page.locator("#assembly .row .gutter").all_text_contents()
        address = page.text_content("#assembly .row.lit .gutter")
        offset = int(address, 16) - int(addresses[1], 16)
        for query in (f"walk+{offset:#x}", f"<walk+{offset}>"):
            page.select_option("#kernel", label="scale")
            page.fill("#search", query)
            assert page.text_content("#assembly .row.current .gutter") == address
            assert "that is <b>.cl:33" in page.inner_text("#place")
        page.fill("#search", "walk+0x99999")
        assert "No instruction here is at that place" in page.inner_text("#place")
        page.fill("#search", "next")
        assert page.is_hidden("#place")


def test_back_the_keyboard_resizing_and_contrast(path):
    with open_page(path, size=(1280, 800)) as page:
        page.select_option("#kernel", label="reverse")
        page.uncheck("#show-ir")
        page.fill("#search", "tile[")
        leave_and_come_back(page)
        page.wait_for_selector("#source .row.found")
        assert page.inner_text("#kernel option:checked") == "reverse"
        assert page.locator("#assembly .row").first.inner_text().strip() == "reverse:"
        assert (page.is_checked("#show-ir"), page.is_visible("#ir")) == (False, False)

        page.focus("#source .scroll")
        for key in ("End", *["ArrowUp"] * 3, "Enter", "Tab"):
            page.keyboard.press(key)
        assert lit(page, "source") == ["        at = next[at];"]
        assert lit(page, "assembly")
        assert faint_texts(page) == []

        width = page.locator("#source").bounding_box()["width"]
        page.keyboard.press("ArrowRight")
        assert page.locator("#source").bounding_box()["width"] == pytest.approx(width + 40, abs=1)
