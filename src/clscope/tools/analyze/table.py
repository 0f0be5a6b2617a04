"""An analysis as a table for the terminal, as CSV and as JSON."""

import csv
import io
import json

from clscope import records
from clscope.sessions.outputs.comparison import OutputComparison
from clscope.tools.analyze.results import FORMAT, Analysis, Measurement
from clscope.views import units
from clscope.views.columns import Cell, headings, table
from clscope.views.report import StyledLine

_CSV_COLUMNS = (
    *("device", "configuration", "defines", "kernel", "global_size", "local_size", "status"),
    *("best", "iterations", "median_s", "lower_quartile_s", "upper_quartile_s", "minimum_s"),
    *("maximum_s", "write_s", "read_s", "build_s", "cause"),
)


def spread(measurement: Measurement) -> str:
    """Half the distance between the quartiles, as a percentage of the median."""
    time = measurement.time
    if time is None or not time.median or len(measurement.samples) < 2:
        return ""
    return f"\N{PLUS-MINUS SIGN}{(time.upper_quartile - time.lower_quartile) / time.median / 2:.1%}"


def difference(comparison: OutputComparison) -> str:
    c = comparison
    source = "" if c.against == "expected" else f" from {c.against}"
    return (
        f"{c.differing:,} of {c.total:,} values of `{c.variable}` differ{source}; "
        f"the worst is {c.worst} = {c.found}, expected {c.expected}"
    )


def standing(analysis: Analysis, index: int, measurement: Measurement) -> str:
    """The word for a trial in the table: "best", "tied", or else its status.

    The best of its own configuration is not called best if another configuration does the same job
    and is as fast.
    """
    verdict = analysis.deciding_verdict(analysis.trials[index].configuration, measurement.device)
    if verdict and index in verdict.contenders:
        return "best" if verdict.winner == index else "tied"
    return measurement.status


def lines(analysis: Analysis) -> list[StyledLine]:
    shown: list[StyledLine] = []
    for number, device in enumerate(analysis.devices):
        rows = [headings("configuration", "choice", "median", "spread", "write", "read", "")]
        causes: list[StyledLine] = []
        for index, trial in enumerate(analysis.trials):
            measured = trial.measurements[number]
            word = standing(analysis, index, measured)
            role = ""
            if measured.cause:
                role = "error"
            elif word == "best":
                role = "strong"
            times: list[Cell] = ["", "", "", ""]
            if measured.time:
                transfers = (units.seconds(measured.write_time), units.seconds(measured.read_time))
                times = [(units.seconds(measured.time.median), role), spread(measured), *transfers]
            rows.append([trial.configuration, trial.choice, *times, (word, role)])
            if measured.cause:
                text = measured.cause.replace("\n", "\n      ")
                causes.append([(f"  {analysis.label(index)}: ", "strong"), (text, "")])
        model = device.facts.get("Device")
        shown += [[(device.name, "strong"), (f": {model}" if model else "", "")]]
        shown += [*table("<<>>>><", rows), [], *causes]
        shown += [
            [(f"  {', '.join(verdict.configurations)}: ", "strong"), (verdict.text, "")]
            for verdict in analysis.verdicts
            if verdict.device == device.name
        ]
        if shown[-1]:
            shown.append([])
    return shown + [[("note: ", "warning"), (note, "")] for note in analysis.notes]


def to_json(analysis: Analysis) -> str:
    document = {"format": FORMAT, "kind": "analysis", **records.to_data(analysis)}
    return json.dumps(document, indent=1) + "\n"


def to_csv(analysis: Analysis) -> str:
    def sizes(size: tuple[int, ...]) -> str:
        return "x".join(map(str, size)) or "default"

    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for index, trial in enumerate(analysis.trials):
        for each in trial.measurements:
            seconds = [""] * 8  # the columns from median_s to build_s
            if each.time:
                figures = records.to_data(each.time).values()
                others = (each.write_time, each.read_time, each.build_time)
                seconds = [f"{figure:.6g}" for figure in (*figures, *others)]
            cells = (
                *(each.device, trial.configuration),
                " ".join(f"{name}={value}" for name, value in trial.defines.items()),
                " ".join(launch.kernel for launch in trial.launches),
                " ".join(sizes(launch.global_size) for launch in trial.launches),
                " ".join(sizes(launch.local_size) for launch in trial.launches),
                each.status,
                {"best": "yes", "tied": "tied"}.get(standing(analysis, index, each), "no"),
                *(str(len(each.samples)), *seconds, each.cause),
            )
            writer.writerow(map(_as_text, cells))
    return stream.getvalue()


def _as_text(cell: str) -> str:
    """Puts an apostrophe before a cell that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else cell
