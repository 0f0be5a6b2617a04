from dataclasses import replace

from support.browser import faint_texts, leave_and_come_back, open_page
from support.samples import FAILED_CALL, OVERRUN, RACE, moved, results_of

from clscope.views.html import findings

MARKUP = "<img src=x onerror=alert(1)></script>"


def test_the_page_shows_filters_and_keeps_text_as_text(tmp_path):
    source = tmp_path / "k.cl"
    source.write_text(f"// {MARKUP}\n    mediaid = media[idx];\nint after;\n")
    overrun = replace(moved(OVERRUN, file=str(source), line=2), label=MARKUP, help=MARKUP)
    results = results_of(FAILED_CALL, overrun, RACE, command=(MARKUP,), build_failures=(MARKUP,))
    (tmp_path / "page.html").write_text(findings.render(results))
    with open_page(tmp_path / "page.html") as page:
        shown = page.locator(".finding:visible")
        assert "2 errors and 1 warning" in page.inner_text("#summary")
        assert page.locator("mark").all_inner_texts() == [
            "media[idx]",
            "tile[y][x + 1]",
            "tile[y][x]",
        ]
        assert "int after;" in shown.first.inner_text()
        assert shown.first.locator(".gutter").all_inner_texts() == ["1", "2", "", "3"]
        assert shown.first.inner_text().count(MARKUP) == 3
        assert page.locator("img").count() == 0
        assert faint_texts(page) == []
        page.select_option("#kind", "data-race")
        assert shown.count() == 1
        leave_and_come_back(page)
        assert (page.input_value("#kind"), shown.count()) == ("data-race", 1)
        page.select_option("#kind", "")
        page.fill("#search", "clSetKernelArg")
        assert shown.get_attribute("data-kind") == "api-error"


def test_lines_of_a_file_that_has_changed_are_left_out(tmp_path):
    source = tmp_path / "k.cl"
    source.write_text("int rewritten;\nint since;\n")
    page = findings.render(results_of(moved(OVERRUN, file=str(source), line=2)))
    assert "mediaid" in page and "rewritten" not in page
