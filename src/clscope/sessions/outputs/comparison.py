"""How an output compares with what it should be, as data and as text. It needs no numpy."""

from dataclasses import dataclass

from clscope.views.report import StyledLine


@dataclass(frozen=True)
class OutputComparison:
    """An output beside what it should be. Numbers are text, since they may be NaN or huge."""

    variable: str
    total: int
    """The numbers compared: each lane and member counts."""
    differing: int
    against: str = "expected"
    tolerance: str = ""
    first: str = ""
    """Where the first difference is, such as "c[12].x"."""
    worst: str = ""
    found: str = ""
    expected: str = ""
    error: str = ""


def comparison_lines(comparison: OutputComparison) -> list[StyledLine]:
    c = comparison
    within = f" ({c.tolerance})" if c.tolerance else ""
    if not c.differing:
        return [[(f"    {c.variable}: all {c.total:,} values match{within}", "")]]
    return [
        [
            (f"    {c.variable}: ", ""),
            (f"{c.differing:,} of {c.total:,} values differ", "error"),
            (within, ""),
        ],
        [(f"        worst: {c.worst} is {c.found}, expected {c.expected} (off by {c.error})", "")],
        [(f"        first: {c.first}", "")],
    ]
