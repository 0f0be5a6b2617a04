"""Tells of every call that fails, each time: to its context's callback, and to the launcher."""

from clscope.device.commands.observers import FailedCall, Observer
from clscope.device.mistakes import error_name
from clscope.device.plugin import Send
from clscope.results.findings import Finding
from clscope.results.messages import Found

_NOTICE = (
    "\nOclgrind - OpenCL runtime error detected\n\tFunction: {call}\n\tError:    {error}\n{reason}"
)


class FailedCalls(Observer):
    def __init__(self, send: Send, *, reports: bool) -> None:
        self._send = send
        self._reports = reports

    def failed(self, call: FailedCall) -> None:
        reason = f"\t{call.reason}\n" if call.reason else ""
        text = _NOTICE.format(call=call.name, error=error_name(call.code), reason=reason)
        if self._reports:
            self._send(Found(Finding("api-error", "", text, 1, ())))
        call.notify(text)
