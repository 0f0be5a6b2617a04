"""What capturing asks of the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clscope.device.plugin import Plugin, Send
from clscope.settings import Settings
from clscope.tools.capture.options import Capture

if TYPE_CHECKING:
    from clscope.device.commands.observers import Observer


@dataclass(frozen=True)
class CapturePlugin(Plugin):
    wanted: Capture

    def observers(self, settings: Settings, send: Send) -> "Sequence[Observer]":
        from clscope.tools.capture.observer import Capturer

        return [Capturer(self.wanted, send)]
