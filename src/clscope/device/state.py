"""All that the handlers of calls share."""

import os
import threading
from collections import deque
from dataclasses import replace
from functools import partial

from clscope.device import abilities, limits
from clscope.device.commands.runner import LaunchRunner
from clscope.device.commands.scheduler import Scheduler
from clscope.device.host.check import HostCheck
from clscope.device.link.callbacks import Callbacks
from clscope.device.link.channel import Channel, instruction
from clscope.device.link.reporter import Uplink
from clscope.device.link.ring import Ring
from clscope.device.objects import ApiObject, Registry
from clscope.device.plugin import Plugin
from clscope.device.quarantine import Quarantine
from clscope.device.sites import NOWHERE, CallSite
from clscope.executor.arenas import Arena, OutOfMemory, heap
from clscope.executor.memory import Storage
from clscope.native import protocol
from clscope.settings import Imitation, Settings


class PlatformId(ApiObject):
    kinds = ("platform",)


class DeviceId(ApiObject):
    kinds = ("device",)
    only_type = 0
    """For one of `Device.typed_ids`."""


class Device:
    """One lock guards every object. It is given up only to wait, to build or to run a command."""

    def __init__(self, settings: Settings, plugin: Plugin, reporter: Uplink) -> None:
        self.limits = limits.parse(settings.device_limits, settings.imitate)
        self.abilities = abilities.abilities_of(settings.imitate)
        if self.limits.sub_group_size:
            settings = replace(settings, sub_group_size=self.limits.sub_group_size)
        self.sub_group_size = settings.warp or settings.sub_group_size
        self.settings = settings
        self.plugin = plugin
        self.reporter = reporter
        self.lock = threading.Lock()
        self.deferred: deque[bytes] = deque()
        """Instructions for the shim that go out with the next packet to any of its threads."""
        self.objects = Registry(self.deferred)
        self.platform_id = PlatformId(None)
        self.device_id = DeviceId(None)
        self.typed_ids: list[DeviceId] = []
        """The same device as a CPU and as a GPU, for a program that takes a type for one bit."""
        self.has_poison = False
        """Whether any memory has been given the pattern of `executor.poison`."""
        self.ring = Ring()
        self.scheduler = Scheduler(self.lock, self.ring, reporter)
        self.callbacks = Callbacks(self.lock)
        self.observers = plugin.observers(settings, reporter.send)
        self.runner = LaunchRunner(settings, plugin.executor_hooks, reporter, self.observers)
        self.host: HostCheck | None = None
        if "host" in settings.checks:
            self.host = HostCheck(settings, reporter, self.scheduler, self.runner, self.deferred)
            self.scheduler.tracker = self.host
            self.ring.ask_for_host_check()
        self.sites: dict[int, CallSite] = {}
        """By the shim's hash of their call stacks."""
        self.launch_count = 0
        self._allocated = 0
        self.quarantine = Quarantine()
        heap().on_close = self._unmap
        if settings.imitate and not (settings.device or settings.imitate.is_implied):
            self._warn_of_differences(settings.imitate)

    def settle(self) -> None:
        """Call it before the program can see that a command is complete: see `offloading`."""
        if self.runner.offloading and self.runner.has_queued_launches:
            with self.scheduler.unlocked():
                self.runner.offloading.settle()

    def site(self, key: int) -> CallSite:
        return self.sites.get(key, NOWHERE)

    def allocate(self, size: int, *, initialized: bool = False, exclusive: bool = False) -> Storage:
        if self._allocated + size > self.limits.global_memory:
            reason = f"{self._allocated} of the device's {self.limits.global_memory} are in use"
            raise OutOfMemory(size, reason)
        initialized = initialized or "uninitialized" not in self.settings.checks
        storage = Storage(size, initialized=initialized, exclusive=exclusive)
        self._allocated += size
        return storage

    def free(self, storage: Storage, *, quarantines: bool = False) -> None:
        """Frees a storage once pending commands have ended. It stops counting as in use at once."""
        self._allocated -= storage.size
        is_kept = quarantines and "memory" in self.settings.checks
        for each in self.quarantine.add(storage) if is_kept else [storage]:
            self.scheduler.after_pending(partial(self.host.free, each) if self.host else each.free)

    def run_destructors(self, handle: int, destructors: list[tuple[int, int]]) -> None:
        """Runs an object's destructor callbacks, newest first, once no command can be using it."""

        def schedule() -> None:
            for function, user_data in reversed(destructors):
                self.callbacks.schedule(function, (handle, user_data), before=self.learn_of_all)

        if destructors:
            self.scheduler.after_pending(schedule)

    def learn_of_all(self, channel: Channel) -> None:
        """For a callback that tells the host that it may free memory."""
        if self.host:
            self.host.learn_of_all(channel)

    def revoke_permits(self) -> None:
        """Call it when a call that the shim was permitted to repeat might now fail."""
        self.deferred.append(instruction(protocol.DO_REVOKE))

    def _warn_of_differences(self, imitation: Imitation) -> None:
        absent = ", ".join(abilities.left_out(imitation, self.abilities))
        changed = ", ".join(limits.unserved(imitation))
        for difference in (
            imitation.caveat,
            absent and f"clscope cannot serve these, and leaves them out: {absent}",
            changed and f"clscope cannot serve every limit, and has {changed}",
        ):
            if difference:
                self.reporter.warn(f"imitating {os.path.basename(imitation.name)}: {difference}")

    def _unmap(self, arena: Arena) -> None:
        if arena.host_address:
            self.deferred.append(instruction(protocol.DO_UNMAP, arena.host_address, arena.size))
