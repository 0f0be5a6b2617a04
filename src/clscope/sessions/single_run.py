"""Runs each trial once, says how its outputs compare, and saves them."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path

from clscope.launcher.checking import Check
from clscope.results.run import FAILURE_STATUS
from clscope.sessions import running, workers
from clscope.sessions.host.job import HostLogEntry
from clscope.sessions.outputs import comparing, saving
from clscope.sessions.outputs.comparison import comparison_lines
from clscope.sessions.plan.planning import Plan
from clscope.vendors.devices import InstalledDevice
from clscope.views.report import StyledLine
from clscope.views.terminal import Terminal


def real_device(name: str | None) -> InstalledDevice | None:
    return workers.chosen_devices([name])[0] if name else None


def run(
    plan: Plan,
    check: Check,
    device: InstalledDevice | None,
    paths: dict[tuple[int, str, str], Path],
    picking: Sequence[str],
) -> int:
    """Gives the exit status. `paths` come from `saving.destinations`."""
    if device:
        timeout = check.settings.kernel_timeout or math.inf
        worker = workers.Worker(plan.job_file, device, timed=False, timeout=timeout)
        endings, status = worker.run(range(len(plan.trials))), 0
    else:
        ran = running.run_checked(
            plan, check, screen=sys.stderr, picking=picking, pass_signals=True
        )
        endings, status = ran.endings, ran.results.exit_status()
    terminal = Terminal(sys.stdout)
    for trial in plan.trials:
        entry = endings.get(
            trial.index, HostLogEntry(trial.index, error="it was not run to its end")
        )
        title = (f"{trial.label}{f' on {device.name}' if device else ''}: ", "strong")
        if entry.outputs is None:
            terminal.write([[title, ("failed", "error"), (f": {entry.error}", "")]])
            status = status or FAILURE_STATUS
            continue
        comparisons = comparing.compare_expected(plan, trial, entry.outputs)
        differs = any(each.differing for each in comparisons)
        status = status or int(differs)
        verdict = ("outputs differ", "error") if differs else ("outputs as expected", "")
        lines: list[StyledLine] = [
            [title, verdict if comparisons else ("ran; nothing is expected", "")]
        ]
        lines += [line for each in comparisons for line in comparison_lines(each)]
        for (index, name, _), path in paths.items():
            if index == trial.index:
                saving.save(trial, name, plan.data(trial, name, entry.outputs), path)
                lines.append([(f"    saved {path}", "")])
        terminal.write(lines)
    return status
