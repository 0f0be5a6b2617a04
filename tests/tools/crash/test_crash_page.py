"""`clscope crash --html`, and finding what `crash` prints in the page of `clscope compile`."""

import re
from pathlib import Path

import pytest
from support import build_c_host, clscope, intel_runtime, pocl_runtime
from support.browser import faint_texts, open_page

from clscope.vendors import pocl

SUPPORT = Path(__file__).parents[2] / "support"
RUNTIMES = {"pocl": pocl_runtime, "intel": intel_runtime}
FAULTY_LINE = "    return in[i];"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build_c_host(SUPPORT / "crashing_host.c", tmp_path_factory.mktemp("crashing"))


def crash(device, *words):
    RUNTIMES[device]()
    return clscope("crash", "--device", device, *words, cwd=SUPPORT)


def places_in(report):
    """Each way in which the report names the instruction that crashed."""
    row = re.search(r"=> +(0x\w+) +deep.cl:3 +((?:\w\w )+).*", report)
    return [re.search(r"the code that ran, at (\S+)", report)[1], row[1], row[2], row[0]]


def assert_finds_each_place(page, report):
    places = places_in(report)
    for place in places:
        page.fill("#search", "")
        page.keyboard.press("Escape")
        page.fill("#search", place)
        assert page.text_content("#assembly .row.current .bytes") == places[2].strip(), place
        assert page.text_content("#source .row.lit .text") == FAULTY_LINE
        assert "deep.cl:3" in page.inner_text("#place")


@pytest.mark.parametrize("device", RUNTIMES)
def test_the_page_opens_at_the_crash(host, device, tmp_path):
    flags = ("--html", tmp_path / "crash.html", *(["--no-check"] if device == "intel" else []))
    report = crash(device, *flags, "--", host, "deep.cl", "deep").stderr
    with open_page(tmp_path / "crash.html", size=(1280, 800)) as page:
        marked = page.locator("#assembly .row.marked")
        assert marked.locator(".bytes").text_content() == places_in(report)[2].strip()
        assert 0 < marked.bounding_box()["y"] < 750
        assert page.text_content("#source .row.marked .text") == FAULTY_LINE
        assert "SIGSEGV in kernel `deep`" in page.inner_text("#crash")
        assert_finds_each_place(page, report)
        if device == "pocl":
            assert "the two agree" in page.inner_text("#verdict")
            page.click("#crash summary")
            assert "out-of-bounds-read" in page.inner_text(".finding")
            assert faint_texts(page) == []


def test_the_page_of_compile_finds_what_crash_prints(host, tmp_path):
    report = crash("pocl", "--no-check", "--", host, "deep.cl", "deep").stderr
    sizes = re.search(r"`compile` needs (.*) to list it", report)[1].split()
    listing = tmp_path / "listing.html"
    clscope("compile", "deep.cl", "--device", "pocl", *sizes, "--html", listing, cwd=SUPPORT)
    with open_page(listing) as page:
        assert_finds_each_place(page, report)
        assert "Only its last three digits were compared" in page.inner_text("#place")


@pytest.mark.parametrize("sizes", [((64, 1, 1), (128,)), ((16, 8, 1), (1 << 16, 8))])
def test_the_sizes_suggested_for_a_form_give_that_form(sizes):
    form = pocl.form_for(*sizes)
    local, whole = pocl.sizes_for(form)
    assert pocl.form_for([*local, 1, 1][:3], whole) == form
    assert pocl.sizes_for(pocl.GENERAL_FORM) is None


def test_a_crash_in_the_host_no_crash_and_a_bad_name(tmp_path):
    (tmp_path / "<i>.c").write_text(
        "void scribble(volatile int *p) { *p = 1; } // </script><img src=x>\n"
        "int main(void) { scribble(0); }\n"
    )
    program, saved = build_c_host(tmp_path / "<i>.c", tmp_path), tmp_path / "crash.html"
    crash("pocl", "--no-check", "--html", saved, "--", program)
    with open_page(saved) as page:
        assert "<img src=x>" in page.inner_text("#source .row.marked")
        page.select_option("#kernel", label="#1 main")
        assert "call" in page.inner_text("#assembly .row.marked")
        assert "scribble(0)" in page.inner_text("#source .row.marked")

    assert crash("pocl", "--html", saved, "--", "true").returncode == 0
    assert "the program did not crash" in saved.read_text()
    refused = crash("pocl", "--html", tmp_path / "<i>.c", "--", program)
    assert (refused.returncode, "would replace a source file" in refused.stderr) == (2, True)
