"""Passes a text about a failed call to the callback that was given to `clCreateContext`."""

from collections import deque
from collections.abc import Sequence

from clscope.device.api.context import ContextObject
from clscope.device.calls import Call
from clscope.device.link.channel import Channel
from clscope.executor.memory import Storage

_KEPT_TEXTS = 256
"""A text must stay where it is until the callback has returned, which the device does not see."""


class Notifier:
    def __init__(self) -> None:
        self._texts: deque[Storage] = deque()

    def notify(
        self, call: Call, arguments: Sequence[object], channel: Channel | None, text: str
    ) -> None:
        owners = (getattr(argument, "context", argument) for argument in arguments)
        context = next((owner for owner in owners if isinstance(owner, ContextObject)), None)
        if channel and context and context.notify[0]:
            function, user_data = context.notify
            address = channel.host_address(self._keep(text))
            call.call_back(function, address, 0, 0, user_data)

    def _keep(self, text: str) -> Storage:
        data = text.encode(errors="replace") + b"\0"
        self._texts.append(storage := Storage(len(data), initialized=True))
        storage.view(0, len(data))[:] = data
        if len(self._texts) > _KEPT_TEXTS:
            self._texts.popleft().free()
        return storage
