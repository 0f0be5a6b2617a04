"""Lays out a crash, and what the checks make of it."""

import shlex
import textwrap
from collections.abc import Sequence
from pathlib import PurePath

from clscope.device.mistakes import error_name
from clscope.results.findings import Finding
from clscope.system.processes import how_it_ended
from clscope.tools.crash.results import (
    Agreement,
    CodeOrigin,
    Crash,
    CrashVerdict,
    DeviceFault,
    StackLevel,
)
from clscope.tools.crash.verdict import HOST_MISUSES
from clscope.vendors import pocl
from clscope.views import wording
from clscope.views.columns import Cell, table
from clscope.views.report import Annotation, StyledLine, source_lines

_INDENT = " " * 4
_MOST_CALLS = 12
_WIDTH = 96
_PLACES = {
    CodeOrigin.RUNTIME: "inside the runtime, not in a kernel",
    CodeOrigin.HOST: "in host code, not in a kernel",
    CodeOrigin.UNKNOWN: "in code that cannot be identified",
}


def headline(crash: Crash) -> str:
    where = _PLACES.get(crash.origin) or f"in kernel `{crash.kernel}`"
    return f"{crash.signal} {where}"


def crash_lines(crash: Crash) -> list[StyledLine]:
    lines: list[StyledLine] = [[("crash", "error"), (f": {headline(crash)}", "strong")]]
    frame = next((each for each in crash.stack if each.line), None)
    lines += source_lines(Annotation(frame, "", "error"))
    lines += [[(_INDENT + fact, "")] for fact in facts(crash)]
    if crash.instructions:
        lines += [[], *_instructions(crash)]
    if len(crash.calls) > 1 or not crash.instructions:
        lines += [[], *_calls(crash.calls)]
    notes: list[StyledLine] = [
        [(f"{_INDENT}note", "other"), (f": {note}", "")] for note in crash.notes
    ]
    if crash.kernel and crash.listing is None:
        notes.append([(f"{_INDENT}help", "other"), (f": {_listing_help(crash)}", "")])
    return [*lines, *([[]] if notes else []), *notes, []]


def _listing_help(crash: Crash) -> str:
    advice = "--html FILE saves this code beside its source"
    if sizes := pocl.sizes_for(crash.form):
        local, whole = (",".join(map(str, each)) for each in sizes)
        return f"{advice}; `compile` needs --local-size {local} --global-size {whole} to list it"
    return advice


def facts(crash: Crash) -> list[str]:
    found = []
    if crash.stack:
        callers = (f"{each.function} at {wording.place(each)}" for each in crash.stack[1:])
        found.append(", called from ".join([f"in {crash.stack[0].function}", *callers]))
    address = "" if crash.bad_address is None else f"bad address {crash.bad_address:#x}: "
    found.append(address + ("the stack has overflowed" if crash.is_stack_overflow else crash.cause))
    found.append(f"process {crash.process}" + (f", on {crash.runtime}" if crash.runtime else ""))
    if crash.last_enqueued and crash.origin != CodeOrigin.KERNEL:
        found.append(f"the last kernel that it enqueued was `{crash.last_enqueued}`")
    return found


def _instructions(crash: Crash) -> list[StyledLine]:
    call = crash.calls[0]
    rows: list[list[Cell]] = []
    for each in crash.instructions:
        is_fault, place = each.address == call.address, each.place
        rows.append(
            [
                ("=>" if is_fault else "", "error"),
                (f"{each.address:#x}", "margin"),
                f"{PurePath(place.file).name}:{place.line}" if place and place.line else "",
                each.data.hex(" "),
                (each.text, "strong" if is_fault else ""),
            ]
        )
    values = ", ".join(f"{name} = {value:#x}" for name, value in crash.registers.items())
    return [
        [(f"{_INDENT}the code that ran, at {_name(call)}:", "")],
        *table("<><<<", rows, _INDENT),
        *([[(f"{_INDENT}with {values}", "")]] if values else []),
    ]


def _name(call: StackLevel) -> str:
    return f"{call.symbol or hex(call.address)} in {call.object}"


def _calls(calls: Sequence[StackLevel]) -> list[StyledLine]:
    rows: list[list[Cell]] = []
    for depth, call in enumerate(calls[:_MOST_CALLS]):
        place = next((f" at {wording.place(each)}" for each in call.stack if each.line), "")
        rows.append([(f"#{depth}", "margin"), _name(call) + place])
    if len(calls) > _MOST_CALLS:
        rows.append(["", f"and {len(calls) - _MOST_CALLS} more"])
    return table("<<", rows, _INDENT)


def survival_lines(
    status: int, number: int, saw_launches: bool, command: Sequence[str]
) -> list[StyledLine]:
    """For a program that did not crash. `number` is the signal that ended it, or 0."""
    ending = how_it_ended(-number if number else status)
    lines: list[StyledLine] = [[(f"clscope: the program did not crash: it {ending}", "")]]
    if not saw_launches:
        lines.append([("clscope: no kernel was launched through an ICD loader", "")])
    elif not status:
        advice = f": clscope check -- {shlex.join(command)}   finds faults that do not crash"
        lines.append([(f"{_INDENT}help", "other"), (advice, "")])
    return lines


def fault_lines(fault: DeviceFault) -> list[StyledLine]:
    details = (
        f"{fault.call} failed with {error_name(fault.status)}, as it does after a bad address",
        f"the last kernel enqueued was `{fault.last_enqueued}`",
    )
    heading: StyledLine = [("crash", "error"), (": a kernel faulted on the device", "strong")]
    return [heading, *([(_INDENT + fact, "")] for fact in details), []]


def fault_verdict_lines(cause: Finding | None) -> list[StyledLine]:
    if cause:
        return _verdict_lines("the two agree", f"The likely cause is the {_found(cause)}.")
    return _verdict_lines(
        "the checks found no bad address",
        "A driver also fails so when it runs out of memory, or when its watchdog ends a long "
        "launch. The accesses of inline assembly are not checked.",
    )


def repetition_lines(runs: int, most: int, has_failed: bool) -> list[StyledLine]:
    """For `--repeat`."""
    if most == 1:
        return []
    outcome = f"run {runs} of at most {most} failed" if has_failed else f"all {runs} runs succeeded"
    return [[(f"clscope: {outcome}", "")]]


def second_run_lines() -> list[StyledLine]:
    return [[("clscope: running it again under `check`, to find the cause", "strong")], []]


def verdict_lines(crash: Crash, verdict: CrashVerdict) -> list[StyledLine]:
    return _verdict_lines(*_verdict(crash, verdict))


def _found(finding: Finding) -> str:
    place = f" at {wording.place(finding.stack[0])}" if finding.stack else ""
    return f"{finding.kind}{place}"


def _verdict_lines(title: str, explanation: str) -> list[StyledLine]:
    rows = textwrap.wrap(explanation, _WIDTH, break_long_words=False, break_on_hyphens=False)
    body: list[StyledLine] = [[(_INDENT + row, "")] for row in rows]
    return [[], [("verdict", "other"), (f": {title}", "strong")], *body]


def _verdict(crash: Crash, verdict: CrashVerdict) -> tuple[str, str]:
    """A headline, and the paragraph that explains it."""
    finding, agreement = verdict.finding, verdict.agreement
    found = _found(finding) if finding else ""
    aside = f" The checks also found {found}, which does not explain it." if finding else ""
    if crash.is_stack_overflow and crash.origin == CodeOrigin.KERNEL:
        return "the kernel ran out of stack", (
            "A CPU runtime keeps private variables on a thread's stack, often for all work-items "
            "of a group at once. Make private arrays or work-groups smaller, or raise "
            f"`ulimit -s`.{aside}"
        )
    if agreement == Agreement.SAME_LINE:
        return "the two agree", f"The crash is the {found}."
    if agreement == Agreement.SAME_KERNEL:
        has_line = bool(crash.stack and crash.stack[0].line)
        detail = (
            "but on another line: a fault can crash later code, and optimisation moves code"
            if has_line
            else "and the runtime gave no line to compare"
        )
        return "the two agree on the kernel", f"The checks found {found}, {detail}. Fix it first."
    if agreement == Agreement.ELSEWHERE and finding and finding.kind in HOST_MISUSES:
        return "the host's calls are the first suspect", (
            f"The checks found {found}. That can crash the runtime, or damage memory which other "
            "code uses later. Fix it first."
        )
    if agreement == Agreement.ELSEWHERE:
        return "the crash and the checks point at different places", (
            f"The checks found {found}. On a CPU runtime that can damage memory which other code "
            "uses later, so it is the likely cause. Fix it first."
        )
    if agreement == Agreement.UNDEFINED:
        return "the kernel does something that differs between devices", (
            f"The likely cause is the {found}. It does no harm on clscope's device, but another "
            "may compute a wild address from it, or drop the code around it. Fix it first."
        )
    if crash.origin == CodeOrigin.HOST:
        if verdict.crashed_again:
            return "the fault is in host code", f"It crashes on clscope's device too.{aside}"
        if agreement == Agreement.NOT_CHECKED:
            return "the crash is in host code", "The second run could not be checked in full."
        return "the crash is in host code, and no kernel explains it", (
            "It does not crash on clscope's device. Look for a memory fault in the host with "
            "AddressSanitizer or Valgrind"
            + (f".{aside}" if finding else "; failing that, the runtime itself is a suspect.")
        )
    if verdict.crashed_again:
        return "the host's calls are the first suspect", (
            "It crashes on clscope's device too, which a kernel cannot bring about. Look for a "
            f"bad pointer or size passed to OpenCL, or memory freed while it is in use.{aside}"
        )
    if agreement == Agreement.NOT_CHECKED:
        return "there is nothing to compare", (
            "The second run did not reach the same point, or could not be checked in full."
        )
    if finding:
        return "the checks found something else", (
            f"They found {found}, which has no plain link to the crash. Fix or suppress it, and "
            "run this again."
        )
    return "the checks found nothing, so the runtime itself is a suspect", (
        "Try another (`clscope devices`), or build with -cl-opt-disable. A program that takes "
        "another path on each device may also have a fault that the checks did not meet."
    )
