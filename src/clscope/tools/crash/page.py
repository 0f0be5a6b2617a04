"""The report of `clscope crash` as a page that opens at the instruction which crashed."""

from collections.abc import Sequence
from pathlib import Path

from clscope.results.run import Results
from clscope.tools.crash import view
from clscope.tools.crash.results import Crash
from clscope.tools.listing import page as listing_page
from clscope.tools.listing.model import Listing
from clscope.views import wording
from clscope.views.html import findings, page
from clscope.views.report import StyledLine, plain
from clscope.views.text import printable


def render(
    command: Sequence[str],
    crash: Crash | None,
    report: Sequence[StyledLine],
    results: Results | None,
    verdict: Sequence[StyledLine],
) -> str:
    """`report` and `verdict` are as the terminal showed them. `results` are the second run's."""
    headline, _, explanation = plain(verdict).strip().partition("\n")
    values: dict[str, object] = {
        "command": wording.shell_command(tuple(command)),
        "report": plain(report).strip("\n"),
        "verdict": headline,
        "explanation": " ".join(explanation.split()),
        "cards": findings.cards(results) if results else [],
    }
    packages = (Path(__file__).parent, listing_page.PACKAGE)
    if crash is None or crash.listing is None:
        return page.render(packages, "without-code.html", **values)
    return page.render(
        packages,
        "crash.html",
        headline=printable(view.headline(crash)),
        crash_facts=[printable(fact) for fact in view.facts(crash)],
        **values,
        **listing_page.template_values(crash.listing, _first_with_source(crash.listing)),
    )


def _first_with_source(listing: Listing) -> int:
    """The innermost part whose marked instruction has a source line, or else the innermost."""
    for index, part in enumerate(listing.parts):
        rows = part.assembly.rows if part.assembly else ()
        stacks = (row.stack for row in rows if row.data and row.address == part.marked)
        if any(place.text for stack in stacks for place in stack):
            return index
    return 0
