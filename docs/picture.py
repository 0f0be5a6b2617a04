"""Makes the README's picture: the page that `clscope check --html` saves for examples/smooth."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
EXAMPLE = DOCS.parent / "examples" / "smooth"
PICTURE = DOCS / "report.png"
WIDTH = 900


def save_report(report: Path) -> None:
    # The page shows the command, so the interpreter is found through PATH and not named in full.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    options = ["--checks", "races", "--error-exitcode", "0", "--html", str(report)]
    subprocess.run(
        [sys.executable, "-m", "clscope", "check", *options, "--", "python", "smooth.py"],
        cwd=EXAMPLE,
        env=os.environ | {"PATH": path},
        check=True,
    )


def screenshot(report: Path, chromium: str) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        # The window is lower than the page, so that the picture ends where the page does.
        page = browser.new_page(viewport={"width": WIDTH, "height": 100}, color_scheme="light")
        page.goto(report.as_uri())
        return page.screenshot(full_page=True)


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        sys.exit("the picture needs `chromium` (Debian package chromium)")
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        save_report(report)
        PICTURE.write_bytes(screenshot(report, chromium))
    print(f"saved {PICTURE}")


if __name__ == "__main__":
    main()
