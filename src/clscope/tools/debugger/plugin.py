"""What debugging asks of the device, which runs in the process that gdb controls."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from clscope.device.plugin import Plugin, Report
from clscope.settings import Settings
from clscope.tools.debugger.plan import DebugPlan

if TYPE_CHECKING:
    from clscope.executor.hooks import ExecutorHooks


@dataclass(frozen=True)
class DebuggerPlugin(Plugin):
    folder: Path
    launcher: socket.socket

    def executor_hooks(self, settings: Settings, report: Report) -> "ExecutorHooks":
        from clscope.tools.debugger.launches import ReportingHooks

        return ReportingHooks(DebugPlan.load(self.folder), settings, self.folder, self.launcher)
