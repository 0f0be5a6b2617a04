"""The table of installed devices."""

from clscope.vendors.devices import Survey
from clscope.views.columns import Cell, headings, table
from clscope.views.report import StyledLine


def survey_lines(survey: Survey) -> list[StyledLine]:
    rows: list[list[Cell]] = [headings("", "name", "type", "units", "memory", "device", "runtime")]
    for number, device in enumerate(survey.devices):
        size = [str(device.compute_units), f"{device.memory / 2**30:.1f} GiB"]
        runtime = f"{device.platform} {device.driver}"
        rows.append(
            [str(number), (device.name, "strong"), device.kind, *size, device.model, runtime]
        )
    lines = table("><<>><<", rows, indent="")
    if not survey.devices:
        lines = [
            [("No OpenCL runtime works here. `clscope check` needs none.", "")],
            [("help", "other"), (": install your vendor's, or PoCL (Debian: pocl-opencl-icd)", "")],
        ]
    for broken, reason in survey.unusable:
        text = f": {broken.library}, from {broken.origin}: {reason}"
        lines.append([("warning", "warning"), (text, "")])
    return lines
