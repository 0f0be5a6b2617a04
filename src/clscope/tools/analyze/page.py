"""An analysis as one web page."""

import os
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from clscope.tools.analyze.results import Analysis, Measurement, PageContent, TrialResult
from clscope.tools.analyze.table import difference, spread, standing
from clscope.tools.listing.model import Row
from clscope.tools.listing.page import row_html
from clscope.views import units, wording
from clscope.views.html import findings, page
from clscope.views.html.highlight import highlight, language_of
from clscope.views.text import printable, short_path

_TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class TrialRow:
    index: int
    trial: TrialResult
    measurement: Measurement
    standing: str


def _details(analysis: Analysis, row: TrialRow) -> dict[str, object]:
    """What the panel beside the table shows of one row."""
    trial, measured = row.trial, row.measurement

    def sizes(size: tuple[int, ...]) -> str:
        return _TIMES.join(map(str, size)) or "default"

    def transfer(verb: str, size: int, seconds: float) -> tuple[str, str, float, str]:
        rate = f" at {size / seconds / 1e9:.3g} GB/s" if seconds and size else ""
        return "transfer", f"{verb} {units.size(size)}{rate}", seconds, units.seconds(seconds)

    launches = [
        (
            "kernel",
            f"{s.kernel}, global {sizes(s.global_size)}, local {sizes(s.local_size)}",
            t,
            units.seconds(t),
        )
        for s, t in zip(trial.launches, measured.launch_times, strict=False)
    ]
    phases = [
        transfer("write", trial.written_bytes, measured.write_time),
        *launches,
        transfer("read", trial.read_bytes, measured.read_time),
    ]
    validation = [
        difference(each)
        if each.differing
        else f"all {each.total:,} values of `{each.variable}` match "
        + ("the expected ones" if each.against == "expected" else each.against)
        for each in measured.comparisons
    ]
    time = measured.time
    return {
        "title": printable(analysis.label(row.index)),
        "cause": printable(measured.cause),
        "samples": measured.samples,
        "quartiles": time and (time.lower_quartile, time.median, time.upper_quartile),
        "phases": phases if time else [],
        "validation": [text for text in validation if text != measured.cause],
        "build": units.seconds(measured.build_time),
    }


def _assembly_row(row: Row, files: list[str]) -> tuple[str, Markup, int, int]:
    """Its address and text, and the index of its file (or -1) and its line."""
    file, line = (row.stack[0].file, row.stack[0].line) if row.stack else ("", 0)
    address = f"{row.address:x}" if row.data else ""
    return address, row_html(row), files.index(file) if file in files else -1, line


def render(analysis: Analysis, content: PageContent) -> str:
    tables = [
        [
            TrialRow(
                index,
                trial,
                trial.measurements[n],
                standing(analysis, index, trial.measurements[n]),
            )
            for index, trial in enumerate(analysis.trials)
        ]
        for n in range(len(analysis.devices))
    ]
    files = list(content.sources)

    def lines(text: str, language: str) -> list[Markup]:
        return highlight(printable(text), language)

    assemblies = [
        {
            "title": each.title,
            "problem": each.problem,
            "form": each.form,
            "instructions": each.instructions,
            "rows": [_assembly_row(row, files) for row in each.rows],
        }
        for each in content.assemblies
    ]
    return page.render(
        Path(__file__).parent,
        "analysis.html",
        analysis=analysis,
        name=os.path.basename(analysis.session),
        tables=tables,
        longest=[
            max((r.measurement.time.upper_quartile for r in rows if r.measurement.time), default=0)
            or 1
            for rows in tables
        ],
        details=[[_details(analysis, row) for row in rows] for rows in tables],
        variables=content.variables,
        cards=findings.cards(analysis.results),
        summary=wording.summary(analysis.results),
        problems=wording.problems(analysis.results),
        sources=[(short_path(f), lines(content.sources[f], language_of(f))) for f in files],
        assemblies=assemblies,
        session_lines=lines(content.session_text, "toml"),
        units=units,
        spread=spread,
    )
