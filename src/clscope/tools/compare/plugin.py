"""What comparing asks of the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clscope.device.plugin import Plugin, Send
from clscope.settings import Settings
from clscope.tools.capture.options import Capture
from clscope.tools.compare.options import Comparing

if TYPE_CHECKING:
    from clscope.device.commands.observers import Observer


@dataclass(frozen=True)
class ComparePlugin(Plugin):
    capture: Capture
    wanted: Comparing

    def observers(self, settings: Settings, send: Send) -> "Sequence[Observer]":
        from clscope.tools.compare.observer import Comparer

        return [Comparer(self.capture, self.wanted, settings, send)]
