"""What `--interactive` asks of the device, which runs in the process that gdb controls."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from clscope.device.plugin import Report
from clscope.settings import Settings
from clscope.tools.oclgrind.plugin import OclgrindPlugin, options_in

if TYPE_CHECKING:
    from clscope.executor.hooks import ExecutorHooks


@dataclass(frozen=True, kw_only=True)
class PromptPlugin(OclgrindPlugin):
    folder: Path
    """The debugger's own."""

    @classmethod
    def like(cls, settings: Settings, folder: Path) -> Self:
        return cls(**asdict(options_in(settings)), folder=folder)

    def executor_hooks(self, settings: Settings, report: Report) -> "ExecutorHooks":
        from clscope.tools.oclgrind.interactive.launches import PromptHooks

        return PromptHooks(self.folder, self, report)
