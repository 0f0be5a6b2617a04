"""The call graph as text: each function between its callers and its callees."""

from collections import defaultdict

from clscope.profiles.model import CallArc, Profile, cycles
from clscope.profiles.views.figures import Figures, calls
from clscope.profiles.views.summary import title
from clscope.views.columns import Cell, headings, table
from clscope.views.report import StyledLine
from clscope.views.text import counted


def call_graph(profile: Profile, top: int | None) -> list[StyledLine]:
    if not profile.calls:
        return []
    figures, functions = Figures(profile), profile.functions
    callers: dict[int, list[CallArc]] = defaultdict(list)
    callees: dict[int, list[CallArc]] = defaultdict(list)
    for call in sorted(profile.calls, key=lambda call: (-call.samples, -call.count)):
        callers[call.callee].append(call)
        if call.caller != call.callee:
            callees[call.caller].append(call)
    rows = [headings("~total", "self", "~inherited", "calls", "function")]

    def entry(samples: int, inherited: float, called: str, name: str) -> None:
        total = figures.share(samples + inherited)
        rows.append(
            [total, _time(figures, samples), _time(figures, inherited), called, (name, "strong")]
        )

    def arcs(arrow: str, listed: list[CallArc]) -> None:
        for call in listed[:top]:
            other = functions[call.caller if arrow == "<-" else call.callee]
            caller, callee = functions[call.caller], functions[call.callee]
            is_circular = caller is callee or (caller.cycle != 0 and caller.cycle == callee.cycle)
            name = "itself" if caller is callee else figures.name(other)
            share: Cell = "" if is_circular else _time(figures, call.samples)
            rows.append(["", "", share, f"{call.count:,}/{calls(callee)}", f"  {arrow} {name}"])
        if top and len(listed) > top:
            rows.append(["", "", "", "", f"  {arrow} {len(listed) - top} more"])

    for number, members in list(cycles(profile).items())[:top]:
        entries = [
            call for m in members for call in callers[m] if functions[call.caller].cycle != number
        ]
        entry(
            sum(functions[member].samples for member in members),
            sum(functions[member].inherited for member in members),
            f"{sum(call.count for call in entries):,}",
            f"<cycle {number} as a whole>, of {counted(len(members), 'function')}",
        )
    connected = [index for index in range(len(functions)) if index in callees or callers.get(index)]
    connected.sort(key=lambda index: -functions[index].total)
    for index in connected[:top]:
        function = functions[index]
        if len(rows) > 1:
            rows.append([""] * 5)
        entry(function.samples, function.inherited, calls(function), figures.name(function))
        arcs("<-", callers[index])
        arcs("->", callees[index])
    remark = "<- caller, -> callee; ~ is an estimate, shared out by the number of calls"
    return title("Call graph", remark) + table(">>>><", rows)


def _time(figures: Figures, samples: float) -> str:
    return figures.time(samples) if figures.profile.sample_period else f"{samples:,.0f}"
