"""The flat profile, the hot lines and the comparison with a baseline, as text."""

import textwrap
from pathlib import PurePath

from clscope.binary import names
from clscope.profiles.changes import Change, ProfileChanges
from clscope.profiles.model import Profile, hot_lines
from clscope.profiles.views.figures import Figures, calls
from clscope.views.columns import Cell, headings, table
from clscope.views.report import StyledLine
from clscope.views.text import counted

_WIDTH = 100
_MOST_INLINED = 3
_LONGEST_TEXT = 60


def title(text: str, remark: str = "") -> list[StyledLine]:
    return [[], [(text, "strong"), (f" ({remark})" if remark else "", "")]]


def sample_count(profile: Profile) -> str:
    noun = "sample" if profile.total_samples == 1 else "samples"
    return f"{profile.total_samples:,} {noun}"


def heading(profile: Profile) -> list[StyledLine]:
    figures = Figures(profile)
    facts = f": {sample_count(profile)}"
    if profile.sample_period:
        facts += f", {figures.time(profile.total_samples)}"
    if len(profile.ranks) > 1:
        facts += f", summed over {len(profile.ranks):,} files"
    elif profile.ranks:
        facts += f", from {profile.ranks[0].name}"
    return [[(profile.program, "strong"), (facts, "")]]


def notes(profile: Profile, *, warnings: bool) -> list[StyledLine]:
    lines: list[StyledLine] = []
    label, role = ("warning", "warning") if warnings else ("note", "other")
    for note in profile.notes:
        if note.is_warning == warnings:
            wrapped = textwrap.wrap(
                note.text, _WIDTH - len("warning: "), break_long_words=False, break_on_hyphens=False
            )
            first, *rest = wrapped or [""]
            lines.append([(label, role), (f": {first}", "")])
            lines += [[(" " * (len(label) + 2) + text, "")] for text in rest]
    return [[], *lines] if lines else []


def flat(profile: Profile, top: int | None) -> list[StyledLine]:
    if not profile.functions:
        return []
    figures = Figures(profile)
    has_graph = bool(profile.calls)
    rows: list[list[Cell]] = [
        headings("self", "time", "samples", "calls", "~total" if has_graph else "", "function")
    ]

    def row(samples: int, called: str, total: str, name: Cell) -> list[Cell]:
        return [figures.share(samples), figures.time(samples), f"{samples:,}", called, total, name]

    for function in profile.functions[:top]:
        total = figures.share(function.total) if has_graph else ""
        rows.append(row(function.samples, calls(function), total, figures.name(function)))
        for inlined in function.inlined[:_MOST_INLINED]:
            name = f"  {inlined.samples:,} in inlined {inlined.name}"
            rows.append(["", "", "", "", "", name])
    if top and (rest := profile.functions[top:]):
        more = f"{counted(len(rest), 'more function')}: see --top"
        rows.append(row(sum(each.samples for each in rest), "", "", more))
    remark = "~total adds an estimate of the time in callees; - is not counted" if has_graph else ""
    return title("Flat profile", remark) + table(">>>>><", rows)


def spread(profile: Profile, top: int | None) -> list[StyledLine]:
    ranks = profile.ranks
    if len(ranks) < 2 or not profile.total_samples:
        return []
    figures = Figures(profile)
    rows = [headings("min", "mean", "max", "deviation", "max/mean", "slowest rank", "function")]

    def row(least: int, total: int, most: int, deviation: float, rank: int, name: str) -> None:
        mean = total / len(ranks)
        numbers = [f"{least:,}", f"{mean:,.1f}", f"{most:,}", f"{deviation:,.1f}"]
        rows.append([*numbers, f"{most / mean:.2f}", _rank_name(profile, rank), name])

    totals = [rank.samples for rank in ranks]
    mean = profile.total_samples / len(ranks)
    deviation = (sum((total - mean) ** 2 for total in totals) / len(ranks)) ** 0.5
    slowest = totals.index(max(totals))
    row(min(totals), profile.total_samples, max(totals), deviation, slowest, "<whole run>")
    for function in profile.functions[:top]:
        if (each := function.spread) and function.samples:
            name = figures.name(function)
            row(each.least, function.samples, each.most, each.deviation, each.most_rank, name)
    return title("Spread between ranks", "samples in each file") + table(">>>>><<", rows)


def _rank_name(profile: Profile, rank: int) -> str:
    """The name of a rank's file, with its folder if that differs from the previous rank's."""
    path, previous = PurePath(profile.ranks[rank].name), PurePath(profile.ranks[rank - 1].name)
    return path.name if path.parent == previous.parent else str(path)


def lines(profile: Profile, top: int | None) -> list[StyledLine]:
    hot = hot_lines(profile)
    if not hot:
        return []
    figures = Figures(profile)
    executions_heading = "executions" if any(kernel.lines for kernel in profile.kernels) else ""
    rows = [headings("self", "samples", executions_heading, "line", "function", "source")]
    for line in hot[:top]:
        place = f"{PurePath(line.file).name}:{line.line}"
        text = shortened(" ".join(figures.text(line.file, line.line).split()))
        rows.append(
            [
                figures.share(line.samples),
                f"{line.samples:,}",
                figures.executions(line.file, line.line),
                place,
                shortened(line.function),
                text,
            ]
        )
    unplaced = profile.total_samples - sum(line.samples for line in hot)
    remark = (
        f"{figures.share(unplaced)} of the samples are not placed on a line" if unplaced else ""
    )
    return title("Hot lines", remark) + table(">>><<<", rows)


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def changes(profile: Profile, comparison: ProfileChanges, top: int | None) -> list[StyledLine]:
    figures = Figures(profile)
    rows = [headings("before", "after", "change", "", "calls", "function")]
    changed = [
        each
        for each in comparison.functions
        if each.difference or each.calls_before != each.calls_after
    ]
    for change in (comparison.total, *changed[:top]):
        role = ""
        if not change.is_noise:
            role = "error" if change.difference > 0 else "other"
        rows.append(
            [
                "-" if change.before is None else figures.amount(change.before),
                "-" if change.after is None else figures.amount(change.after),
                (figures.amount(change.difference, "+"), role),
                verdict(change),
                changed_calls(change),
                names.brief(change.name),
            ]
        )
    return title("Changes since the baseline") + table(">>><><", rows)


def verdict(change: Change) -> str:
    if change.is_noise:
        return "within noise"
    if not change.before or change.after is None:
        return "gone" if change.before else "new"
    return f"{change.difference / change.before:+.0%}"


def changed_calls(change: Change) -> str:
    counts = (change.calls_before, change.calls_after)
    if counts[0] == counts[1]:
        return ""
    return " -> ".join("-" if count is None else f"{count:,}" for count in counts)
