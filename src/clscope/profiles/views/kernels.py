"""The parts of the text that only a profile of kernels has."""

import textwrap
from pathlib import PurePath

from clscope.profiles.kernels import SPACES, Host
from clscope.profiles.model import Profile
from clscope.profiles.views import host_tables, summary, tables
from clscope.profiles.views.figures import Figures
from clscope.views import columns, units
from clscope.views.report import StyledLine
from clscope.views.text import counted

_BRIEF_ROWS = 5
_WIDTH = 100


def heading(profile: Profile, host: Host) -> list[StyledLine]:
    launches = counted(sum(each.count for each in host.launches), "launch", "launches")
    busy = units.seconds(sum(each.seconds for each in host.launches))
    facts = f": {launches} took {busy} of {units.seconds(host.seconds)}"
    if host.counting_seconds:
        facts += f" (counting took {units.seconds(host.counting_seconds)})"
    if host.device:
        facts += f" on {host.device}"
    if profile.sample_period:
        facts += f"; {summary.sample_count(profile)}"
    return [[(profile.program, "strong"), (facts, "")]]


def shown(table: tables.ProfileTable, top: int | None) -> list[StyledLine]:
    """Lays out the first `top` rows of a table for the terminal."""
    if not table.rows:
        return []
    sides = "".join(">" if table.is_numeric(n) else "<" for n in range(len(table.headings)))
    rows = [columns.headings(*table.headings), *([*map(_cell, row)] for row in table.rows[:top])]
    lines = summary.title(table.title, table.remark) + columns.table(sides, rows)
    if top and len(table.rows) > top:
        lines.append([(f"  {counted(len(table.rows) - top, 'more row')}: see --top", "margin")])
    return lines


def _cell(cell: tables.ProfileCell) -> columns.Cell:
    if isinstance(cell, str):
        return summary.shortened(cell)
    return cell.text, "warning" if isinstance(cell, tables.Figure) and cell.is_notable else ""


def flat(profile: Profile, top: int | None) -> list[StyledLine]:
    has_helpers = any(f.inlined or f.name != f.kernel for f in profile.functions if f.samples)
    functions = shown(tables.functions(profile), top) if has_helpers else []
    return shown(tables.kernels(profile), top) + functions


def details(profile: Profile, host: Host, top: int | None, is_brief: bool) -> list[StyledLine]:
    """With `is_brief`, the model's tables have only their worst rows."""
    few = _BRIEF_ROWS if is_brief else top
    lines: list[StyledLine] = []
    for table, most in (
        (host_tables.launches(host), top),
        (host_tables.transfers(host), top),
        (host_tables.waits(host), few),
        (host_tables.idle(host), few),
        (host_tables.builds(host), few),
        (tables.operations(profile), top),
        (tables.memory(profile), top and len(SPACES) * top),
        (tables.warps(profile), top),
        (tables.branches(profile, only_divergent=is_brief), few),
        (tables.accesses(profile, "global", only_wasteful=is_brief), few),
        (tables.accesses(profile, "local", only_wasteful=is_brief), few),
    ):
        lines += shown(table, most)
    return lines + _host_hints(host, few) + _hints(profile, few)


def _hint(
    rank: int, kind: str, where: str, source: str, message: str, help: str
) -> list[StyledLine]:
    lines: list[StyledLine] = [[(f"  {rank}. ", ""), (kind, "warning"), (where, "")]]
    if source:
        lines.append([("     | ", "margin"), (" ".join(source.split())[: _WIDTH - 7], "")])
    lines += [[(" " * 5 + text, "")] for text in textwrap.wrap(message, _WIDTH - 5)]
    first, *rest = textwrap.wrap(help, _WIDTH - 11) or [""]
    lines.append([("     help", "other"), (f": {first}", "")])
    return lines + [[(" " * 11 + text, "")] for text in rest]


def _more_hints(count: int, top: int | None) -> list[StyledLine]:
    more = count - (top or count)
    return [[(f"  {counted(more, 'more hint')}: see --top", "margin")]] if more > 0 else []


def _host_hints(host: Host, top: int | None) -> list[StyledLine]:
    lines = summary.title("Hints for the host", "by what they would save") if host.hints else []
    for rank, hint in enumerate(host.hints[:top], 1):
        line = hint.called_at
        where = f" at {line.brief}" if line else ""
        where += f", saves up to {units.seconds(hint.saving)}"
        lines += _hint(rank, hint.kind, where, line.text if line else "", hint.message, hint.help)
    return lines + _more_hints(len(host.hints), top)


def _hints(profile: Profile, top: int | None) -> list[StyledLine]:
    if not any(kernel.warps for kernel in profile.kernels):
        return []
    figures = Figures(profile)
    lines = summary.title("Hints", "from the GPU model, by their share of its cost")
    for rank, hint in enumerate(profile.hints[:top], 1):
        place = f"{PurePath(hint.file).name}:{hint.line}"
        remark = (
            f" in {hint.kernel}, {hint.share:.0%}" if hint.share >= 0.01 else f" in {hint.kernel}"
        )
        source = figures.text(hint.file, hint.line).strip()
        lines += _hint(rank, hint.kind, f" at {place}{remark}", source, hint.message, hint.help)
    if not profile.hints:
        lines.append([("  The model found nothing that is worth changing.", "")])
    return lines + _more_hints(len(profile.hints), top)
