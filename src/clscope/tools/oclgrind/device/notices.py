"""Tells of every call that fails, each time: to its context's callback, and to the launcher."""

from collections import deque
from collections.abc import Sequence

from clscope.device.api.context import Context
from clscope.device.calls import Call
from clscope.device.link.channel import Channel
from clscope.device.mistakes import ApiError, error_name
from clscope.executor.memory import Storage
from clscope.results.findings import Finding
from clscope.results.messages import Found

_KEPT_TEXTS = 256
"""A text must stay where it is until the callback has returned, which the device does not see."""


class Notices:
    def __init__(self, template: str) -> None:
        self._template = template
        self._texts: deque[Storage] = deque()

    def tell(
        self,
        call: Call,
        arguments: Sequence[object],
        channel: Channel | None,
        code: int,
        error: Exception,
    ) -> None:
        reason = f"\t{error.message}\n" if isinstance(error, ApiError) and error.message else ""
        text = self._template.format(call=call.name, error=error_name(code), reason=reason)
        if "api" in call.device.settings.checks:
            call.device.reporter.send(Found(Finding("api-error", "", text, 1, ())))
        owners = (getattr(argument, "context", argument) for argument in arguments)
        context = next((owner for owner in owners if isinstance(owner, Context)), None)
        if channel and context and context.notify[0]:
            function, user_data = context.notify
            address = channel.host_address(self._keep(text))
            call.call_back(function, address, 0, 0, user_data)

    def _keep(self, text: str) -> Storage:
        data = text.encode(errors="replace") + b"\0"
        self._texts.append(storage := Storage(len(data), defined=True))
        storage.view(0, len(data))[:] = data
        if len(self._texts) > _KEPT_TEXTS:
            self._texts.popleft().free()
        return storage
