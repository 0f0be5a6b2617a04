"""What Oclgrind's mode asks of the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clscope.device.plugin import Plugin, Report, Send
from clscope.settings import Settings

if TYPE_CHECKING:
    from clscope.device.commands.observers import Observer
    from clscope.executor.hooks import ExecutorHooks


@dataclass(frozen=True)
class OclgrindPlugin(Plugin):
    occurrences: int
    """Faults are not merged: this many single occurrences are reported."""
    first_and_last_group: bool = False
    """Whether the other work-groups of a launch are left out."""
    instruction_counts: bool = False
    """After each launch, send the histogram of the instructions that it executed."""
    compute_units: int = 0
    dump_prefix: str = ""
    """If given, how the paths start under which each program's source and IR are saved."""

    def observers(self, settings: Settings, send: Send) -> "Sequence[Observer]":
        from clscope.tools.oclgrind.device.failed_calls import FailedCalls

        observers: list[Observer] = [FailedCalls(send, reports="api" in settings.checks)]
        if self.dump_prefix:
            from clscope.tools.oclgrind.device.program_dumps import Dumper

            observers.append(Dumper(self.dump_prefix))
        if self.instruction_counts:
            from clscope.tools.oclgrind.device.instruction_counts import InstructionCounter

            observers.append(InstructionCounter(settings, send))
        return observers

    def executor_hooks(self, settings: Settings, report: Report) -> "ExecutorHooks":
        from clscope.tools.oclgrind.log.hooks import Log, LogHooks

        return LogHooks(Log(self.occurrences, report), self.first_and_last_group)

    def claimed_compute_units(self) -> int:
        return self.compute_units

    def explains_failed_calls(self) -> bool:
        return True


def options_in(settings: Settings) -> OclgrindPlugin:
    assert isinstance(settings.plugin, OclgrindPlugin)
    return settings.plugin
