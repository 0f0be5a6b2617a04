"""The one way in which a tool plugs into the device.

A tool puts a subclass of `Plugin`, whose fields are its options, in `Settings.plugin`. The device
then asks the plug-in for observers and hooks. The launcher imports the plug-in's module too, so
that module should import little.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clscope import records
from clscope.results.findings import Finding
from clscope.results.messages import Message
from clscope.settings import Settings

if TYPE_CHECKING:
    from clscope.device.commands.observers import Observer
    from clscope.executor.hooks import ExecutorHooks

Send = Callable[[Message], None]
"""Sends a message to the launcher."""
Report = Callable[[Finding], None]


@dataclass(frozen=True)
class Plugin(records.Extensible):
    """The default plug-in, which adds nothing."""

    def observers(self, settings: Settings, send: Send) -> "Sequence[Observer]":
        """The observers to tell of each launch, transfer, build and failed call."""
        return ()

    def executor_hooks(self, settings: Settings, report: Report) -> "ExecutorHooks | None":
        """Asked for at the first launch. Through these a tool can also add to the compiler."""
        return None

    def claimed_compute_units(self) -> int:
        """The value of CL_DEVICE_MAX_COMPUTE_UNITS, or 0 for the number of threads."""
        return 0

    def explains_failed_calls(self) -> bool:
        """Whether its observers report the host's mistakes, so that the device does not."""
        return False


def plugin_of(settings: Settings) -> Plugin:
    plugin = settings.plugin or Plugin()
    assert isinstance(plugin, Plugin)
    return plugin
