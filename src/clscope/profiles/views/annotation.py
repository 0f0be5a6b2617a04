"""One function's source and disassembly with their samples, as text."""

from collections import defaultdict
from pathlib import PurePath

from clscope.binary import names
from clscope.errors import ClscopeError
from clscope.profiles.model import Profile, ProfiledFunction, ProfileFrame
from clscope.profiles.views.figures import Figures, calls
from clscope.profiles.views.summary import title
from clscope.views.columns import Cell, headings, table
from clscope.views.report import StyledLine

_CONTEXT = 2
_LONGEST_GAP = 8
"""Lines of interest that are at most this far apart are shown with all the lines between them."""
_HOT_SHARE = 0.1


def annotation(profile: Profile, name: str) -> list[StyledLine]:
    functions = _matching(profile, name)
    if not functions:
        callers = [
            f.name for f in profile.functions if any(each.name == name for each in f.inlined)
        ]
        hint = f"it was inlined: try --annotate {callers[0]}" if callers else None
        raise ClscopeError(f"the profile has no function called {name}", hint)
    figures = Figures(profile)
    lines: list[StyledLine] = []
    for function in functions:
        facts = f"{function.samples:,} samples, {figures.share(function.samples)}"
        facts += "" if function.calls is None else f", {calls(function)} calls"
        lines += title(figures.name(function), facts)
        for file, numbers in _lines_by_file(function).items():
            lines += [[], *_source(figures, function, file, numbers)]
        lines += [[], *_disassembly(figures, function)]
    return lines


def _matching(profile: Profile, name: str) -> list[ProfiledFunction]:
    """By symbol or full name; failing that, by name without parameters or namespace."""
    functions = profile.functions
    return [each for each in functions if name in (each.name, each.symbol, *each.aliases)] or [
        each for each in functions if names.is_short_for(name, each.name)
    ]


def _lines_by_file(function: ProfiledFunction) -> dict[str, set[int]]:
    files: dict[str, set[int]] = defaultdict(set)
    if function.line:
        files[function.file].add(function.line)
    for line in function.lines:
        files[line.file].add(line.line)
    for instruction in function.instructions:
        for place in instruction.frames[-1:]:
            files[place.file].add(place.line)
    return files


def _count(function: ProfiledFunction, samples: int) -> Cell:
    if not samples:
        return ""
    is_hot = samples >= _HOT_SHARE * function.samples
    return f"{samples:,}", "error" if is_hot else ""


def _source(
    figures: Figures, function: ProfiledFunction, file: str, numbers: set[int]
) -> list[StyledLine]:
    text = figures.lines(file)
    lines: list[StyledLine] = [[(f"  {figures.path(file)}", "strong")]]
    shown = set(numbers)
    if not text:
        searched = next((s.searched for s in figures.profile.sources if s.file == file), ())
        lines[0].append(
            (" was not found. Looked for:" if searched else " is not at hand.", "warning")
        )
        lines += [[(f"    {path}", "")] for path in searched]
        lines.append([("  help", "other"), (": use --source-dir DIR or --path-map OLD=NEW", "")])
        shown = {line.line for line in function.lines if line.file == file}
    else:
        if max(numbers) > len(text):
            lines[0].append(
                (" is shorter than the file that was compiled: is it the same?", "warning")
            )
        ordered = sorted(numbers)
        for number, following in zip(ordered, [*ordered[1:], ordered[-1]], strict=True):
            end = following if 0 < following - number <= _LONGEST_GAP else number + _CONTEXT
            shown.update(range(max(number - _CONTEXT, 1), min(end, len(text)) + 1))
    counts = {line.line: line for line in function.lines if line.file == file}
    has_inlined = any(line.inlined_samples for line in counts.values())
    executions = {number: figures.executions(file, number, function.kernel) for number in shown}
    executions_heading = "executions" if any(executions.values()) else ""
    rows = [headings("samples", "inlined" if has_inlined else "", executions_heading, "line", "")]
    for number in sorted(shown):
        if text and len(rows) > 1 and number - 1 not in shown:
            rows.append(["", "", "", ("...", "margin"), ""])
        line = counts.get(number)
        own, inlined = (line.samples, line.inlined_samples) if line else (0, 0)
        source = figures.text(file, number).expandtabs(4)[:200]
        samples = (_count(function, own), _count(function, inlined))
        rows.append([*samples, executions[number], (str(number), "margin"), source])
    return lines + (table(">>>><", rows) if shown else [])


def _disassembly(figures: Figures, function: ProfiledFunction) -> list[StyledLine]:
    if not function.instructions:
        return [[("  The profile holds no disassembly of this function.", "")]]
    rows = [headings("samples", "address", "line", "bytes", figures.profile.processor)]
    last: ProfileFrame | None = None
    for each in function.instructions:
        if each.label:
            rows.append(["", "", "", "", (f"{each.label}:", "other")])
        place = each.frames[0] if each.frames else None
        where = f"{PurePath(place.file).name}:{place.line}" if place and place != last else ""
        last = place
        text = f"  {each.text}" + (f"  # {each.note}" if each.note else "")
        role = "warning" if each.is_doubtful else ""
        address = (f"{each.address:#x}", "margin")
        rows.append([_count(function, each.samples), address, where, each.bytes, (text, role)])
    return table(">><<<", rows)
