"""Opens a page in the system's headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def open_page(path, *, dark=False, size=(1400, 860)):
    """Yields a Playwright page. Fails on a console error, a dialog or any request but the file."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    url = Path(path).resolve().as_uri()
    problems = []

    def on_console(message):
        if message.type == "error":
            problems.append(f"console: {message.text}")

    def on_request(route):
        if route.request.url.partition("#")[0] == url:
            route.continue_()
        else:
            problems.append(f"request: {route.request.url}")
            route.abort()

    def on_dialog(dialog):
        problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        try:
            page = browser.new_page(
                viewport={"width": size[0], "height": size[1]},
                color_scheme="dark" if dark else "light",
                offline=True,
            )
            page.on("console", on_console)
            page.on("pageerror", lambda error: problems.append(f"script: {error.stack}"))
            page.on("dialog", on_dialog)
            page.route("**/*", on_request)
            page.goto(url)
            yield page
            page.evaluate("0")  # delivers the events that are still on their way
        finally:
            browser.close()
            assert not problems, problems


def faint_texts(page):
    """The texts now shown whose contrast is too low, in the light theme or the dark one."""
    script = Path(__file__).with_name("contrast.js").read_text()
    found = []
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        found += (f"{theme}: {text}" for text in page.evaluate(script))
    return found


def cut_off(page, rows):
    """The texts of the selected rows that go past the right edge of their pane."""
    return page.eval_on_selector_all(
        rows,
        """(rows) => rows.filter((row) => {
            const range = document.createRange();
            range.selectNodeContents(row);
            const pane = row.closest(".scroll").getBoundingClientRect();
            return range.getBoundingClientRect().right > pane.right;
        }).map((row) => row.textContent)""",
    )


def leave_and_come_back(page):
    """Goes to another document, and then Back, which loads the page again."""
    page.goto("about:blank")
    page.go_back()
