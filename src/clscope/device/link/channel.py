"""The socket to one thread of the program: calls come in, and instructions go out."""

import os
import socket
import struct
from collections import deque
from pathlib import Path

from clscope.device.boxes import Box
from clscope.executor.arenas import OutOfMemory
from clscope.executor.memory import Storage
from clscope.native import protocol

_LARGEST_ANSWER = 1 << 30
_INSTRUCTIONS = [
    struct.Struct(protocol.format_of("InstructionHeader") + "Q" * count) for count in range(10)
]
_SHORTEST_CALL = struct.calcsize(protocol.format_of("CallHeader"))
_WORD_MASK = (1 << 64) - 1


class ThreadGone(Exception):
    """The thread at the other end has gone."""


class Garbled(ThreadGone):
    """The bytes that came break the protocol."""


def instruction(code: int, *words: int, payload: bytes | memoryview = b"") -> bytes:
    return _INSTRUCTIONS[len(words)].pack(code, len(words), len(payload), *words) + payload


class Channel:
    """Instructions are buffered until a question or the call's return, then sent as one packet."""

    def __init__(self, connection: socket.socket, deferred: deque[bytes]) -> None:
        self.is_in_callback = False
        """Whether its calls come from the program's callbacks."""
        self._socket = connection
        self._deferred = deferred
        """Shared by all channels: instructions that go out with the next packet on any."""
        self._held: list[bytes] = []
        self._received = b""

    def close(self) -> None:
        self._socket.close()

    def next_call(self) -> bytes:
        self._fill(4)
        length = int.from_bytes(self._received[:4], "little")
        if not _SHORTEST_CALL <= length <= protocol.LONGEST_CALL:
            raise Garbled(f"a call of {length} bytes")
        return self._take(length)

    def send_return(self, status: int, result: int, permit: int, callbacks: list[bytes]) -> None:
        self.tell(protocol.DO_RETURN, status & _WORD_MASK, result, permit)
        self._held += callbacks
        self._send()

    def tell(self, code: int, *words: int, payload: bytes | memoryview = b"") -> None:
        self._held.append(instruction(code, *words, payload=payload))

    def write(self, address: int, data: bytes | memoryview) -> None:
        """Stores into the program's memory, unless the address is null."""
        if address:
            self.tell(protocol.DO_WRITE, address, payload=data)

    def copy(self, target: Box, source: Box) -> None:
        """Has the shim copy between two boxes of the same extent, in the program's addresses."""
        extent = (source.width, source.rows, source.slices)
        if not (target.has_gaps or source.has_gaps):
            extent = (source.size, 1, 1)
        sides = ((box.start, box.row_pitch, box.slice_pitch) for box in (target, source))
        words = [word & _WORD_MASK for side in sides for word in side]
        self.tell(protocol.DO_COPY, *words, *extent)

    def ask(self, code: int, *words: int, size: int | None = None) -> bytes:
        """Sends the buffered instructions and a question. `size` is the answer's, if it is
        known."""
        self.tell(code, *words)
        self._send()
        length = int.from_bytes(self._take(8), "little")
        if length > _LARGEST_ANSWER or size not in (None, length):
            raise Garbled(f"an answer of {length} bytes")
        return self._take(length)

    def wait(self) -> None:
        """Returns when the instructions so far have been followed."""
        self.ask(protocol.ASK_DONE, size=0)

    def read(self, address: int, size: int) -> bytes:
        if size > _LARGEST_ANSWER:
            raise OutOfMemory(size, f"an argument may hold at most {_LARGEST_ANSWER} bytes")
        return self.ask(protocol.ASK_READ, address & _WORD_MASK, size, size=size)

    def read_words(self, address: int, count: int) -> tuple[int, ...]:
        return words_of(self.read(address, 8 * count))

    def read_string(self, address: int) -> bytes:
        return self.ask(protocol.ASK_STRING, address) if address else b""

    def directory(self) -> Path:
        return Path(os.fsdecode(self.ask(protocol.ASK_DIRECTORY)))

    def new_handle(self) -> int:
        return int.from_bytes(self.ask(protocol.ASK_HANDLE, size=8), "little")

    def host_address(self, storage: Storage) -> int:
        """Where the program sees a storage. The first use of an arena maps it there."""
        arena = storage.arena
        if not arena.host_address:
            place = self.ask(protocol.ASK_MAP, arena.file_offset, arena.size, arena.address, size=8)
            arena.host_address = int.from_bytes(place, "little")
            if not arena.host_address:
                raise OutOfMemory(arena.size, "the program has no address space left for it")
        return arena.host_address + storage.address - arena.address

    def _send(self) -> None:
        deferred = []
        try:
            while self._deferred:
                deferred.append(self._deferred.popleft())
        except IndexError:  # Another thread took the last one.
            pass
        body = b"".join(deferred + self._held)
        self._held.clear()
        try:
            self._socket.sendall((len(body) + 4).to_bytes(4, "little") + body)
        except OSError:
            raise ThreadGone from None

    def _take(self, size: int) -> bytes:
        self._fill(size)
        taken, self._received = self._received[:size], self._received[size:]
        return taken

    def _fill(self, size: int) -> None:
        pieces, held = [self._received], len(self._received)
        while held < size:
            try:
                pieces.append(self._socket.recv(65536))
            except OSError:
                raise ThreadGone from None
            if not pieces[-1]:
                raise ThreadGone
            held += len(pieces[-1])
        self._received = b"".join(pieces)


def words_of(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}Q", data)
