"""Decodes each call, runs its handler, and turns the outcome into a status."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from clscope.device import info, versions
from clscope.device.api import HANDLERS
from clscope.device.calls import Call
from clscope.device.commands.observers import FailedCall
from clscope.device.link.channel import Channel, Garbled, ThreadGone
from clscope.device.mistakes import ApiError
from clscope.device.notifications import Notifier
from clscope.device.objects import ApiObject
from clscope.device.sites import NOWHERE, CallSite
from clscope.device.state import Device
from clscope.executor.arenas import OutOfMemory
from clscope.native import constants as cl
from clscope.native import protocol
from clscope.native.api import EntryPoint, entry_points

_HEADER = struct.Struct(protocol.format_of("CallHeader"))
_CODES = {"u32": "I4x", "i32": "i4x"}
_TRAILER_LENGTHS = {"": 0, "WAIT": 3, "INFO": 4}


class _Decoder:
    """What decoding one entry point's calls takes, worked out once for speed."""

    def __init__(self, entry: EntryPoint, missing: dict[str, int]) -> None:
        parameters = entry.parameters
        codes = ("Q" if p.bound else _CODES.get(p.type, "Q") for p in parameters)
        self.name = entry.name
        self.layout = struct.Struct("<" + "".join(codes))
        self.arrays = [index for index, p in enumerate(parameters) if p.bound]
        self.handles = [(i, p.type, p.name) for i, p in enumerate(parameters) if p.is_handle]
        self.own_count = len(parameters) - _TRAILER_LENGTHS[entry.trailer]
        self.has_trailer = bool(entry.trailer)
        self.is_query = entry.trailer == "INFO"
        self.handler_count = self.own_count + 1 if self.is_query else self.own_count
        """The arguments that the handler gets: a query's also gets `param_name`."""
        since = missing.get(entry.name)
        self.handler = partial(versions.refuse, since) if since else HANDLERS[entry.name]


class Dispatcher:
    """Handles calls. Hold the device's lock to use it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        missing = versions.missing_functions(device.settings.imitate)
        self._decoders = [_Decoder(entry, missing) for entry in entry_points()]
        self._sites = device.sites
        self._notifier = Notifier()
        self.before_return: Callable[[], object] = lambda: None
        """Called when a call from a socket has been handled, and its thread is still waiting."""

    def objects_of(self, call: bytes) -> list[ApiObject]:
        """The live objects among the handles of a call that has been handled."""
        decoder = self._decoders[_HEADER.unpack_from(call)[1]]
        words, live = decoder.layout.unpack_from(call, _HEADER.size), self._device.objects.live
        return [live[words[index]] for index, _, _ in decoder.handles if words[index] in live]

    def drain(self, most: int | None = None) -> bool:
        """Handles the calls in the ring, or `most` of them, and returns whether there were any.

        They were made before any call that a thread is waiting on, so they must be handled first.
        """
        calls = self._device.ring.take(most)
        self.handle_all(calls)
        return bool(calls)

    def handle_all(self, calls: bytes) -> None:
        """Handles calls for which no thread is waiting."""
        start, size = 0, len(calls)
        while start < size:
            start = self.handle(calls, start, None)

    def handle(self, data: bytes, start: int, channel: Channel | None) -> int:
        """Handles the call at `start`, and returns where it ends."""
        try:
            length, number, site_length, site_key, new_handle = _HEADER.unpack_from(data, start)
            decoder = self._decoders[number]
            arguments: list[Any] = list(decoder.layout.unpack_from(data, start + _HEADER.size))
        except (struct.error, IndexError):
            raise Garbled("a call that is cut short or unknown") from None
        position = start + _HEADER.size + decoder.layout.size
        for index in decoder.arrays:
            if size := arguments[index]:  # The array's size plus one, or 0 for null.
                arguments[index] = data[position : position + size - 1]
                position += size - 1
            else:
                arguments[index] = None
        end: int = start + length
        if position + site_length != end or end > len(data):
            raise Garbled(f"a call of {decoder.name} with the wrong length")
        if site_length and site_key not in self._sites:
            self._sites[site_key] = CallSite(data[position:end])

        device = self._device
        call = Call(device, channel, decoder.name, self._sites.get(site_key, NOWHERE), new_handle)
        if device.host:
            device.host.waits.calls += 1
        status = result = 0
        try:
            for index, kind, name in decoder.handles:
                item = device.objects.live.get(arguments[index])
                if item is None or kind not in item.kinds:
                    self._refuse(call, kind, arguments[index], name)
                    break
                arguments[index] = item
            else:
                if decoder.has_trailer:
                    call.trailer = arguments[decoder.own_count :]
                    del arguments[decoder.handler_count :]
                if decoder.is_query:
                    info.answer(call, decoder.handler(call, *arguments), *call.trailer[1:])
                else:
                    result = decoder.handler(call, *arguments) or 0
        except ThreadGone:
            raise
        except Exception as error:
            status = self._status_of(call, error)
            for observer in device.observers:
                reason = error.message if isinstance(error, ApiError) else ""
                notify = partial(self._notifier.notify, call, arguments, channel)
                observer.failed(FailedCall(call.name, status, reason, notify))
            # clLinkProgram fails, yet makes a program that holds the log.
            result = new_handle if new_handle in device.objects.live else 0
        if channel:
            self.before_return()
            channel.send_return(status, result, 0 if status else call.permit, call.callbacks)
        return end

    def _refuse(self, call: Call, kind: str, handle: int, name: str) -> None:
        """Raises the error for an invalid handle, unless the call is harmless."""
        objects = self._device.objects
        # A forked child's destructors release all that it inherited.
        if not (call.name.startswith("clRelease") and objects.is_inherited(handle)):
            raise objects.invalid(kind, handle, f"`{name}`")

    def _status_of(self, call: Call, error: Exception) -> int:
        if isinstance(error, OutOfMemory):
            error = ApiError(cl.MEM_OBJECT_ALLOCATION_FAILURE, error.message, error.hint or "")
        if not isinstance(error, ApiError):
            self._device.reporter.failure(error, call.name)
            return cl.OUT_OF_RESOURCES
        self._device.reporter.mistake(call.name, call.site, error)
        return error.code
