"""What the fast path knows: some queues, buffers and kernels, and plans for the kernels.

It learns them from the calls that it misses. They are brought up to date before each opening.
"""

from collections.abc import Set
from ctypes import addressof
from itertools import starmap

from clscope.device.api.buffer import Buffer
from clscope.device.api.kernel import Kernel
from clscope.device.commands.scheduler import Queue
from clscope.device.fast_path.plans import KnownKernel, Plan
from clscope.device.objects import ApiObject
from clscope.executor.memory import Storage
from clscope.native import constants as cl
from clscope.native import fast_path_layout as layout
from clscope.native.fast_path_layout import RecordKind

_MOST_OBJECTS = 512
_MOST_PLANS = 512


class KnownObjects:
    def __init__(self) -> None:
        self.queues: dict[Queue, layout.QueueRecord] = {}
        self.buffers: dict[Buffer, layout.BufferRecord] = {}
        self.kernels: dict[Kernel, KnownKernel] = {}
        self.plans: dict[Plan, KnownKernel] = {}
        self.table = (layout.Known * 0)()
        self._is_table_stale = False
        self._assumed: dict[Storage, bool] = {}
        """Whether each storage of a plan was wholly initialized when the plan was made."""
        self._arguments: set[int] = set()
        """The handles that are, or have been, arguments in a plan."""
        self._shadowed: set[Storage] = set()

    def learn(self, item: ApiObject) -> None:
        if not item.references or self._knows(item):
            return
        if isinstance(item, Queue):
            self.queues[item] = layout.QueueRecord()
        elif isinstance(item, Kernel):
            self.kernels[item] = KnownKernel(item)
        elif isinstance(item, Buffer) and not item.host_pointer:
            self.buffers[item] = layout.BufferRecord(item.storage.address + item.offset, item.size)
        self._is_table_stale = True

    def add_plan(self, known: KnownKernel, plan: Plan) -> None:
        self._drop_outdated_plans()
        self.plans[plan] = known
        self._assumed |= plan.job.storages
        self._arguments |= plan.handles
        known.set_plans([*known.plans, plan])

    def drop_plans(self, plans: list[Plan]) -> None:
        for known in {self.plans.pop(plan) for plan in plans}:
            known.set_plans(plan for plan in known.plans if plan in self.plans)

    def forget(self, item: ApiObject) -> None:
        """Call it when the program has released its last reference."""
        if item.handle in self._arguments:
            self._arguments.remove(item.handle)
            self.drop_plans([plan for plan in self.plans if item.handle in plan.handles])
        if not self._knows(item):
            return
        self._is_table_stale = True
        if isinstance(item, Kernel):
            self.drop_plans(self.kernels.pop(item).plans)
        elif isinstance(item, Queue):
            del self.queues[item]
        elif isinstance(item, Buffer):
            del self.buffers[item]

    def leave_to_python(self, storages: Set[Storage]) -> None:
        """Forgets the buffers and the plans that use these storages."""
        self.drop_plans([plan for plan in self.plans if storages & plan.job.storages.keys()])
        for buffer in [each for each in self.buffers if each.storage in storages]:
            self.forget(buffer)

    def lend(self) -> None:
        """Makes the records true, and keeps the shadows in their places until `take_back`."""
        self._limit_size()
        self._drop_outdated_plans()
        if self._is_table_stale:
            self._make_table()
        for queue, queue_record in self.queues.items():
            queue_record.keeps_times = queue.properties & cl.QUEUE_PROFILING_ENABLE
            queue_record.is_in_order = not queue.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        for kernel, known in self.kernels.items():
            if kernel.is_changed:
                known.copy_arguments()
            if kernel.indirect or kernel.indirect_types:
                self.drop_plans(known.plans)
        for buffer, record in self.buffers.items():
            record.shadow = None
            if not buffer.storage.initialized:
                self._shadowed.add(buffer.storage)
                record.shadow = buffer.storage.use_shadow() + buffer.offset
        for plan in self.plans:
            if plan.job.shadowed:
                self._shadowed.update(plan.job.shadowed)
                plan.job.use_shadows()

    def take_back(self, still_in_use: list[Storage]) -> None:
        for storage in self._shadowed.difference(still_in_use):
            storage.release_shadow()
        self._shadowed.clear()

    def _knows(self, item: ApiObject) -> bool:
        return item in self.queues or item in self.buffers or item in self.kernels

    def _limit_size(self) -> None:
        """Each opening takes time for every record, so start afresh when there are too many."""
        if len(self.queues) + len(self.buffers) + len(self.kernels) > _MOST_OBJECTS:
            for item in [*self.queues, *self.buffers, *self.kernels]:
                self.forget(item)
        if len(self.plans) > _MOST_PLANS or len(self._assumed) > _MOST_OBJECTS + _MOST_PLANS:
            self.drop_plans(list(self.plans))
            self._assumed.clear()
            self._arguments.clear()

    def _drop_outdated_plans(self) -> None:
        """Drops those whose storages have become initialized, or ceased to be, or been freed."""
        assumed = self._assumed
        changed = [
            each for each in assumed if each.initialized != assumed[each] or not each.address
        ]
        for storage in changed:
            del assumed[storage]
            self.drop_plans([plan for plan in self.plans if storage in plan.job.storages])

    def _make_table(self) -> None:
        entries = [
            *((q.handle, RecordKind.QUEUE, addressof(r)) for q, r in self.queues.items()),
            *((b.handle, RecordKind.BUFFER, addressof(r)) for b, r in self.buffers.items()),
            *((k.handle, RecordKind.KERNEL, addressof(r.record)) for k, r in self.kernels.items()),
        ]
        self.table = (layout.Known * len(entries))(*starmap(layout.Known, sorted(entries)))
        self._is_table_stale = False
