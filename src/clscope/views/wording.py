"""The sentences about findings and runs that every view shares."""

import itertools
import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace

from clscope.results.baseline import Changes
from clscope.results.findings import Finding, Frame, LaunchInfo, MemoryObject, Stack, WorkItem
from clscope.results.host_frames import caller_of_library, host_place
from clscope.results.merging import ranks_of
from clscope.results.reports import report_counts
from clscope.results.run import Problem, Results
from clscope.system.processes import SIGNALLED, how_it_ended
from clscope.views.text import counted, printable, short_path

NEVER_REACHED = Problem(
    "the program never reached clscope's device, so nothing was checked",
    "it may make no OpenCL call with these arguments; be linked straight to a vendor's library "
    "and not to an OpenCL loader; or lose OCL_ICD_VENDORS or CLSCOPE_SOCKET on the way (sudo, "
    "env -i, ssh, a container). `clscope doctor` tests the loader",
)

NO_CHECKED_LAUNCH = Problem("no launch was checked, and --require-launch asks for one")

REACHED_FROM = "reached from here"

_WHY_NO_LAUNCH = (
    "the program launched no kernel. Many take only a GPU, or only certain vendors, and otherwise "
    "run their own CPU code: try `--imitate gpu`. Others need an option to turn OpenCL on"
)
_WHY_NOT_THIS_DEVICE = (
    "the program launched no kernel. It may want another device, or an option to turn OpenCL on"
)
_MOST_CALLERS = 12


def place(frame: Frame, *, column: bool = False) -> str:
    if frame.line <= 0:
        offset = f"+{frame.offset:#x}" if frame.offset and not frame.function else ""
        return " in ".join(filter(None, (frame.function, short_path(frame.file) + offset))) or "?"
    suffix = f":{frame.column}" if column and frame.column else ""
    return f"{short_path(frame.file)}:{frame.line}{suffix}"


def _caller(frame: Frame) -> str:
    return f"{frame.function} at {place(frame)}" if frame.line and frame.function else place(frame)


def calls(stack: Stack) -> str:
    parts = [f"in {stack[0].function}"] if stack[0].function and stack[0].line else []
    parts += [f"called from {_caller(frame)}" for frame in stack[1 : 1 + _MOST_CALLERS]]
    if len(stack) > 1 + _MOST_CALLERS:
        parts.append(f"and {len(stack) - 1 - _MOST_CALLERS} more")
    return ", ".join(parts)


def _host_calls(stack: Stack) -> str:
    """Like `calls`, but passes over the frames between a library's call and the user's."""
    own = caller_of_library(stack)
    if not own:
        return calls(stack)
    inner = f"in {stack[0].function}, " if stack[0].function and stack[0].line else ""
    outer = (
        f", called from {_caller(frame)}" for frame in stack[stack.index(own) + 1 :][:_MOST_CALLERS]
    )
    return f"{inner}reached from {_caller(own)}{''.join(outer)}"


def _host_place(stack: Stack) -> str:
    return host_place(stack, place)


def users_line(finding: Finding) -> Frame | None:
    """For a finding about a call that a library made: the user's line to quote beside it."""
    own = None if finding.kernel else caller_of_library(finding.stack)
    return own if own and own.text else None


def in_macro(line: Frame) -> str:
    return f"in the macro `{line.function}`"


def where(finding: Finding) -> str:
    """A finding's place in one line: both places, if it has two."""
    if not finding.stack:
        return finding.message
    if not finding.kernel:
        return _host_place(finding.stack)
    own, other = finding.stack[0], (finding.other_stack or finding.stack)[0]
    if (other.file, other.line) == (own.file, own.line):
        return place(own, column=True)
    second = f"line {other.line}" if other.file == own.file else place(other)
    return f"{place(own, column=True)} and {second}"


def work_item(item: WorkItem) -> str:
    ids = (", ".join(map(str, ids)) for ids in (item.global_id, item.group_id))
    return "work-item ({}), group ({})".format(*ids)


def _launch(launch: LaunchInfo, kernel: str) -> str:
    sizes = ("x".join(map(str, size)) for size in (launch.global_size, launch.local_size))
    return "in launch {} of {} <global {}, local {}>".format(launch.number, kernel, *sizes)


def _object(memory: MemoryObject) -> str:
    size = counted(memory.size, "byte")
    if memory.argument is None:
        what = f"{size} of {memory.space} memory"
    elif memory.space == "local":
        what = f"argument {memory.argument}: {size} of local memory"
    else:
        noun = "an image" if memory.element_type.startswith("image") else "a buffer"
        what = f"argument {memory.argument}: {noun} of {size}"
    created = f", created at {_host_place(memory.created_at)}" if memory.created_at else ""
    title = memory.name if memory.name.endswith(" allocation") else f"`{memory.name}`"
    return f"{title} is {what}{created}"


def ranks(numbers: Sequence[int]) -> str:
    """Gives "rank 2" or "ranks 0-3, 7"."""
    parts: list[str] = []
    for _, run in itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        members = [str(number) for _, number in run]
        parts += [f"{members[0]}-{members[-1]}"] if len(members) > 2 else members
    return f"{'rank' if len(numbers) == 1 else 'ranks'} {', '.join(parts)}"


def seen(finding: Finding) -> str:
    where = f", on {ranks(ranks_of(finding))}" if ranks_of(finding) else ""
    return f"seen {counted(finding.count, 'time')} in this run{where}"


def facts(finding: Finding) -> list[str]:
    """The lines that follow a finding's source."""
    callers = calls if finding.kernel else _host_calls
    lines = [callers(finding.stack)] if finding.stack else []
    running = [work_item(finding.work_item)] if finding.work_item else []
    if finding.launch:
        running.append(_launch(finding.launch, finding.kernel))
    lines.append(", ".join(running))
    other = [work_item(finding.other_work_item)] if finding.other_work_item else []
    if finding.other_stack and (other or len(finding.other_stack) > 1):
        other.append(callers(finding.other_stack))
    if other:
        lines.append(f"the other: {', '.join(other)}")
    if finding.object:
        lines.append(_object(finding.object))
    if finding.launch and finding.launch.host_stack:
        lines.append(f"launched at {_host_place(finding.launch.host_stack)}")
    return [line for line in (*lines, *finding.notes, seen(finding)) if line]


def shell_command(words: Iterable[str]) -> str:
    """One line that bash and zsh read back as these words."""

    def quote(word: str) -> str:
        if printable(word) == word and "\n" not in word and "\t" not in word:
            return shlex.quote(word)
        escapes = {ord("\n"): r"\n", ord("'"): r"\'", ord("\\"): r"\\"}
        data = os.fsencode(word)
        body = (escapes.get(b) or (chr(b) if 32 <= b < 127 else f"\\x{b:02x}") for b in data)
        return f"$'{''.join(body)}'"

    return " ".join(map(quote, words))


def debug_command(finding: Finding, arguments: Sequence[str]) -> str:
    """The command that stops at a finding in a kernel. `arguments` is `Results.debug_arguments`."""
    if not (finding.launch and finding.stack and arguments) or finding.kind == "results-differ":
        return ""
    launch = finding.launch
    # Each process counts its own launches, and only the first is sure to get the debugger.
    process = ["--process", str(launch.process)] if launch.process > 1 else []
    return shell_command(["clscope", "debug", *process, "--launch", str(launch.number), *arguments])


def problems(results: Results) -> list[Problem]:
    unexplained = not (results.reached_device or results.problems or results.program_status)
    if unexplained and results.ending != "unfinished":
        return [NEVER_REACHED]
    if results.lacks_required_launch and results.reached_device and results.ending != "unfinished":
        return [*results.problems, NO_CHECKED_LAUNCH]
    return list(results.problems)


def _chose_not_to_launch(results: Results) -> bool:
    """Whether the program saw the device and launched nothing, with no failure to explain it."""
    has_failed = results.build_failures or results.problems or results.ending != "exited"
    # clCreateKernel, clSetKernelArg and clEnqueueNDRangeKernel fail only for those that try.
    has_tried = any("Kernel" in str(each.details.get("call")) for each in results.findings)
    return results.reached_device and not (results.launches or has_failed or has_tried)


def remarks(results: Results) -> list[str]:
    """What a reader must know to weigh the summary."""
    lines = [f"unused suppression: {entry}" for entry in results.unused_suppressions]
    lines += [f"not checked: {what}" for what in results.not_checked]
    lines += [
        f"`{each.kernel}` was checked on the CPU ({counted(each.launches, 'launch', 'launches')}), "
        f"because {each.reason}"
        for each in results.fallbacks
    ]
    if omitted := results.omitted_errors + results.omitted_warnings:
        omitted_reports = (
            omitted - results.omitted_error_variants - results.omitted_warning_variants
        )
        what = f"{counted(omitted, 'more finding')} not shown"
        if not omitted_reports:
            what += ", with the same causes as those above"
        elif omitted_reports < omitted:
            what += f", in {counted(omitted_reports, 'more report')}"
        lines.append(f"{what}; raise --max-findings")
    if results.launches and results.launches == results.unchecked_launches and results.checks:
        lines.append("no launch matched --kernel and --launch, so no kernel was checked")
    if _chose_not_to_launch(results):
        lines.append(_WHY_NOT_THIS_DEVICE if results.device else _WHY_NO_LAUNCH)
    if results.ending == "signalled":
        lines.append(f"the program {how_it_ended(SIGNALLED - results.program_status)}")
    elif results.ending == "stopped":
        reason = "since it could not be checked" if results.problems else "at its first error"
        lines.append(f"the program was stopped {reason}")
    elif results.ending == "unfinished":
        lines.append("these results were saved before the program had ended")
    elif results.program_status:
        lines.append(f"the program {how_it_ended(results.program_status)}")
    return lines


def _found(results: Results) -> str:
    errors, warnings = report_counts(results)
    found = counted(errors, "error") if errors else "no errors"
    return found + (f" and {counted(warnings, 'warning')}" if warnings else "")


def _verdict(results: Results) -> str:
    """What was found, and in how much of the program."""
    on_ranks = f" on {ranks(results.ranks)}" if results.ranks else ""
    if not results.launches:
        if results.errors or results.warnings:
            unchecked = f"no kernel was launched{on_ranks}, so none was checked"
            return f"{_found(results)} in API calls; {unchecked}"
        return f"nothing was checked: no kernel was launched{on_ranks}"
    checked = results.launches - results.unchecked_launches
    scope = counted(checked, "launch", "launches")
    if checked:
        scope += f" of {counted(len(results.kernels), 'kernel')}"
    checks = ", ".join(results.checks) or "nothing"
    return f"{_found(results)} in {scope}{on_ranks} (checked: {checks})"


def summary(results: Results) -> str:
    if not results.reached_device:
        return "nothing was checked: no OpenCL call reached the device"
    parts = [_verdict(results)]
    if results.device and results.launches > results.fallback_launches:
        parts.append(f"ran on {results.device}")
    if results.fallback_launches:
        parts.append(
            f"{counted(results.fallback_launches, 'launch', 'launches')} fell back to the CPU"
        )
    if results.compared_on:
        launches = counted(results.compared_launches, "launch", "launches")
        parts.append(f"compared {launches} on {results.compared_on}")
    if results.unchecked_launches:
        parts.append(f"{counted(results.unchecked_launches, 'launch', 'launches')} ran unchecked")
    if results.suppressed:
        parts.append(f"{counted(results.suppressed, 'finding')} suppressed")
    if results.build_failures:
        parts.append(f"{counted(len(results.build_failures), 'build')} failed")
    # A required launch that never came needs no prefix: the verdict says so already.
    is_complete = (results if results.launches else replace(results, require_launch=False)).complete
    return ("" if is_complete else "the check is incomplete: ") + "; ".join(parts)


def changed(changes: Changes) -> str:
    counts = len(changes.new), len(changes.unchanged), len(changes.fixed)
    return "against the baseline: {} new, {} unchanged, {} fixed".format(*counts)
