"""A program that has corrupted itself may send anything. Here the test plays launcher and shim."""

import contextlib
import mmap
import random
import socket
import struct
import subprocess
import threading

import pytest

from clscope.launcher.device import device_command
from clscope.native import protocol
from clscope.native.api import entry_points
from clscope.results import messages
from clscope.settings import Settings

ENTRIES = entry_points()
NUMBERS = {entry.name: number for number, entry in enumerate(ENTRIES)}
PLATFORM, DEVICE = 0x1000, 0x1010
HEADER = struct.Struct(protocol.format_of("CallHeader"))
QUESTIONS = [code for name, code in vars(protocol).items() if name.startswith("ASK_")]
EDGES = [0, 0, 0, 0, 1, 1, 2, 3, 4, 8, 16, 64, 128, 0x10F1, 0x1220, 2**31, 2**63, 2**64 - 1]


class Shim:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.control, theirs = socket.socketpair()
        self.process = subprocess.Popen(
            device_command(theirs.fileno()), pass_fds=[theirs.fileno()], stderr=subprocess.PIPE
        )
        theirs.close()
        self.first, accepted = socket.socketpair()
        settings = Settings(device_limits="allocation-size=1M", leaks=True)
        socket.send_fds(self.control, [f"{settings.to_json()}\n".encode()], [accepted.fileno()])
        accepted.close()
        self.files = [open(file, "r+b", 0) for file in socket.recv_fds(self.first, 1, 3)[1]]  # noqa: SIM115
        self.lines = []
        self.listener = threading.Thread(
            target=self.lines.extend, args=[self.control.makefile("rb")]
        )
        self.listener.start()
        for role in (protocol.ROLE_COPIER, protocol.ROLE_CALLBACKS):
            threading.Thread(target=self.obey, args=[self.connect(role)], daemon=True).start()
        self.caller = self.connect(protocol.ROLE_CALLER)
        self.handles = {"platform": [PLATFORM], "device": [DEVICE]}
        self.fresh = 0x2000

    def connect(self, role):
        ours, theirs = socket.socketpair()
        greeting = struct.pack("4Q", role, PLATFORM, DEVICE, 0)
        socket.send_fds(self.first, [greeting], [theirs.fileno()])
        theirs.close()
        ours.settimeout(60)
        return ours

    def words(self, count):
        return struct.pack(f"{count}Q", *self.random.choices(EDGES, k=count))

    def obey(self, connection):
        """Returns the call's status, or None if the device has hung up."""
        stream = connection.makefile("rb")
        while length := int.from_bytes(stream.read(4), "little"):
            packet, at = stream.read(length - 4), 0
            while at < len(packet):
                code, count, payload = struct.unpack_from("HHI", packet, at)
                words = struct.unpack_from(f"{count}Q", packet, at + 8)
                at += 8 + 8 * count + payload
                if code == protocol.DO_RETURN:
                    return words[0]
                if code in QUESTIONS:
                    answer = self.answer(code, words)
                    connection.sendall(struct.pack("Q", len(answer)) + answer)
        return None

    def answer(self, code, words):
        if code == protocol.ASK_READ:
            return self.words(min(words[1] // 8 + 1, 99))[: words[1]].ljust(words[1], b"\0")
        if code in (protocol.ASK_MAP, protocol.ASK_HANDLE):
            return struct.pack("Q", words[2] if words else self.random.getrandbits(40))
        if code == protocol.ASK_BLOCK:
            return self.words(3)
        return b"/" if code in (protocol.ASK_STRING, protocol.ASK_DIRECTORY) else b""

    def encode(self, name, *arguments):
        arrays = b"".join(each for each in arguments if isinstance(each, bytes))
        words = [len(each) + 1 if isinstance(each, bytes) else each for each in arguments]
        body = struct.pack(f"{len(words)}Q", *words) + arrays
        self.fresh += 16
        return HEADER.pack(HEADER.size + len(body), NUMBERS[name], 0, 0, self.fresh) + body

    def call(self, name, *arguments):
        self.caller.sendall(self.encode(name, *arguments))
        return self.obey(self.caller)

    def make(self, kinds, name, *arguments):
        assert self.call(name, *arguments) == 0
        for kind in kinds.split():
            self.handles.setdefault(kind, []).append(self.fresh)
        return self.fresh

    def make_objects(self):
        context = self.make("context", "clCreateContextFromType", 0, 1, 0, 0)
        queue = self.make("queue", "clCreateCommandQueue", context, DEVICE, 0)
        rgba = struct.pack("2I", 0x10B5, 0x10D2)
        for _ in range(2):
            self.make("buffer memory", "clCreateBuffer", context, 0, 4096, 0)
            self.make("image memory", "clCreateImage3D", context, 0, rgba, 8, 8, 8, 0, 0, 0)
        self.make("event", "clEnqueueMarkerWithWaitList", queue, 0, 0, 1)

    def random_arguments(self, entry):
        values = {}
        for parameter in entry.parameters:
            known = self.handles.get(parameter.type)
            values[parameter.name] = self.random.choice(known[-2:] if known else EDGES)
        if entry.trailer == "WAIT" and self.random.random() < 0.9:
            values["num_events_in_wait_list"] = values["event_wait_list"] = 0
        for parameter in entry.parameters:
            if parameter.bound and values[parameter.name]:
                count = values.get(parameter.counted_by, parameter.bound) % 2**32
                size = count * int(parameter.type[1:]) // 8 if count <= parameter.bound else 0
                values[parameter.name] = self.words(size // 8 + 1)[:size]
        return values.values()

    def finish(self):
        """The messages of the failures that the device reported."""
        self.first.close()
        errors = self.process.communicate(timeout=60)[1]
        self.listener.join()
        for each in (*self.files, self.caller, self.control):
            each.close()
        assert (self.process.returncode, errors) == (0, b"")
        said = map(messages.decode, self.lines)
        return [each.message for each in said if isinstance(each, messages.Failure)]


@pytest.mark.parametrize("seed", range(2))
def test_calls_with_wild_arguments_get_a_status(seed):
    shim = Shim(seed)
    for count in range(8000):
        if count % 100 == 0:
            shim.make_objects()
        entry = shim.random.choice(ENTRIES)
        assert shim.call(entry.name, *shim.random_arguments(entry)) is not None, entry.name
    assert shim.finish() == []


def test_damaged_bytes_are_named_and_do_not_stop_the_device():
    shim = Shim(0)
    shim.make_objects()
    ring = mmap.mmap(shim.files[1].fileno(), 0)
    head = 0
    for _ in range(600):
        entry = shim.random.choice(ENTRIES)
        call = bytearray(shim.encode(entry.name, *shim.random_arguments(entry)))
        for _ in range(shim.random.randint(0, 3)):
            call[shim.random.randrange(len(call))] = shim.random.randrange(256)
        if shim.random.random() < 0.5:
            ring[protocol.RING_START + head : protocol.RING_START + head + len(call)] = call
            head += len(call)
            struct.pack_into("Q", ring, 8 * protocol.RING_HEAD, head)
        else:
            with shim.connect(protocol.ROLE_CALLER) as thread, contextlib.suppress(OSError):
                thread.sendall(call)
                thread.shutdown(socket.SHUT_WR)
                thread.recv(1)
        assert shim.call("clUnloadCompiler") == 0
    ring.close()
    shim.first.sendall(b"no greeting")
    failures = shim.finish()
    assert failures
    assert [each for each in failures if not each.startswith("the program sent the device")] == []
