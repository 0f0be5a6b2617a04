"""What profiling asks of the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clscope.device.plugin import Plugin, Send
from clscope.settings import Settings
from clscope.tools.profiler.options import Profiling

if TYPE_CHECKING:
    from clscope.device.commands.observers import Observer


@dataclass(frozen=True)
class ProfilerPlugin(Plugin):
    wanted: Profiling

    def observers(self, settings: Settings, send: Send) -> "Sequence[Observer]":
        from clscope.tools.profiler.observer import Profiler

        return [Profiler(settings, self.wanted, send)]
