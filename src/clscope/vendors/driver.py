"""The process in which a vendor's runtime runs checked kernels, for `check --device`.

`python -m clscope.vendors.driver MAIN SIDE HEAP` serves two sockets: see `executor.offload.link`.
HEAP is the file that holds all buffers. Buffers and programs go by numbers that the other side
chooses, and all commands go to one in-order queue.
"""

import ctypes
import mmap
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t, c_void_p
from multiprocessing.connection import Connection
from typing import Any

from clscope.errors import ClscopeError
from clscope.native import constants as cl
from clscope.vendors import icd

_ERRORS = {
    cl.OUT_OF_RESOURCES: "CL_OUT_OF_RESOURCES",
    cl.MEM_OBJECT_ALLOCATION_FAILURE: "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    cl.INVALID_COMMAND_QUEUE: "CL_INVALID_COMMAND_QUEUE",
    cl.INVALID_WORK_GROUP_SIZE: "CL_INVALID_WORK_GROUP_SIZE",
}

Argument = int | tuple[int] | bytes | None
"""A buffer's number, a size of local memory, a value, or a null pointer."""


def _call(name: str, handle: c_void_p, *arguments: object) -> None:
    if status := icd.call(name, handle, *arguments):
        raise ClscopeError(f"{name} failed with {_ERRORS.get(status, f'error {status}')}")


def _sizes(numbers: Sequence[int]) -> Any:
    return (c_size_t * len(numbers))(*numbers)


class Driver:
    """Each public method is a request."""

    def __init__(self, heap: int) -> None:
        self._heap = heap
        self._buffers: dict[int, c_void_p] = {}
        self._mirrors: dict[int, int] = {}
        """For a buffer that has one, the address of its mirror in the heap."""
        self._programs: dict[int, tuple[c_void_p, dict[str, c_void_p]]] = {}
        self._written: list[bytes] = []
        """What the queue may still have to read."""
        self._launches: list[list[c_void_p]] = []
        """The events of each launch since the last `finish`."""
        self._is_timing = False
        self._lock = threading.Lock()  # For `_launches`, which the side thread looks at.

    def open(self, library: str, platform: int, index: int) -> None:
        self._device = device = icd.devices(icd.platforms(library)[platform])[index]
        self._context = icd.create("clCreateContext", device, None, 1, byref(device), None, None)
        self._queue, self._side_queue = (
            icd.create("clCreateCommandQueue", device, self._context, device, properties)
            for properties in (cl.QUEUE_PROFILING_ENABLE, 0)
        )

    def _enqueue(self, name: str, *arguments: object) -> None:
        event = c_void_p()
        _call(name, self._queue, *arguments, 0, None, byref(event) if self._is_timing else None)
        if self._is_timing:
            with self._lock:
                self._launches[-1].append(event)

    # Buffers

    def _map(self, start: int, size: int) -> tuple[mmap.mmap, int]:
        lead = start % mmap.PAGESIZE
        mapped = mmap.mmap(self._heap, lead + size, offset=start - lead)
        return mapped, ctypes.addressof(ctypes.c_char.from_buffer(mapped)) + lead

    @contextmanager
    def _in_heap(self, start: int, size: int) -> Iterator[int]:
        mapped, address = self._map(start, size)
        with mapped:
            yield address

    def create(self, number: int, size: int, mirror: int | None, is_mirror: bool) -> None:
        """A buffer of zeros. `mirror` is a place in the heap for `reflect`, and with `is_mirror`
        the buffer is to use that memory itself."""
        flags, memory = cl.MEM_READ_WRITE, 0
        if mirror is not None:
            self._mirrored, self._mirrors[number] = self._map(mirror, size)
            if is_mirror:
                flags, memory = flags | cl.MEM_USE_HOST_PTR, self._mirrors[number]
        created = icd.create("clCreateBuffer", self._device, self._context, flags, size, memory)
        self._buffers[number] = created
        self.fill(number, b"\0", 0, size)  # Some runtimes allocate only now.

    def release(self, number: int) -> None:
        if number in self._buffers:
            _call("clReleaseMemObject", self._buffers.pop(number))

    def fill(self, number: int, pattern: bytes, offset: int, size: int) -> None:
        while len(pattern) < 16 and (offset | size) % (2 * len(pattern)) == 0:
            pattern *= 2
        self._enqueue(
            "clEnqueueFillBuffer", self._buffers[number], pattern, len(pattern), offset, size
        )

    def copy(self, source: int, start: int, target: int, offset: int, size: int) -> None:
        both = self._buffers[source], self._buffers[target]
        self._enqueue("clEnqueueCopyBuffer", *both, start, offset, size)

    def write(self, number: int, offset: int, data: bytes) -> None:
        self._written.append(data)
        self._enqueue("clEnqueueWriteBuffer", self._buffers[number], 0, offset, len(data), data)

    def read(self, number: int, offset: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self._enqueue("clEnqueueReadBuffer", self._buffers[number], 1, offset, size, data)
        return data.raw

    def upload(self, number: int, offset: int, start: int, size: int) -> None:
        """`start` is a place in the heap."""
        with self._in_heap(start, size) as address:
            self._enqueue("clEnqueueWriteBuffer", self._buffers[number], 1, offset, size, address)
            _call("clFinish", self._queue)

    def download(self, number: int, offset: int, start: int, size: int) -> None:
        with self._in_heap(start, size) as address:
            self._enqueue("clEnqueueReadBuffer", self._buffers[number], 1, offset, size, address)

    def reflect(self, number: int, offset: int, size: int) -> None:
        """Queues a copy of these bytes to the buffer's mirror."""
        address = self._mirrors[number] + offset
        self._enqueue("clEnqueueReadBuffer", self._buffers[number], 0, offset, size, address)
        _call("clFlush", self._queue)

    # Kernels

    def build(self, number: int, source: str, options: str) -> None:
        device, text = self._device, c_char_p(source.encode())
        program = icd.create(
            "clCreateProgramWithSource", device, self._context, 1, byref(text), None
        )
        if icd.call("clBuildProgram", program, 1, byref(device), options.encode(), None, None):
            log = icd.text("clGetProgramBuildInfo", program, device, cl.PROGRAM_BUILD_LOG)
            _call("clReleaseProgram", program)
            errors = (line.partition("error")[2].lstrip(" :") for line in log.splitlines())
            raise ClscopeError(next(filter(None, errors), log.partition("\n")[0]))
        self._programs[number] = program, {}

    def forget(self, number: int) -> None:
        program, kernels = self._programs.pop(number)
        for kernel in kernels.values():
            _call("clReleaseKernel", kernel)
        _call("clReleaseProgram", program)

    def begin_launch(self) -> None:
        """The commands from here to `end_launch` are timed as one."""
        with self._lock:
            self._launches.append([])
        self._is_timing = True

    def end_launch(self) -> None:
        self._is_timing = False

    def cancel_launch(self) -> None:
        self.end_launch()
        with self._lock:
            events = self._launches.pop()
        for event in events:
            _call("clReleaseEvent", event)

    def run(self, number: int, name: str, arguments: list[Argument], *sizes: Sequence[int]) -> None:
        """`sizes` are the global size, the local size and the offset."""
        program, kernels = self._programs[number]
        if name not in kernels:
            kernels[name] = icd.create("clCreateKernel", self._device, program, name.encode())
        kernel = kernels[name]
        for position, argument in enumerate(arguments):
            size, value = 8, None
            if isinstance(argument, int):
                value = bytes(self._buffers[argument])
            elif isinstance(argument, bytes):
                size, value = len(argument), argument
            elif argument:
                (size,) = argument
            _call("clSetKernelArg", kernel, position, size, value)
        whole, group, offset = (_sizes(each) if each else None for each in sizes)
        self._enqueue("clEnqueueNDRangeKernel", kernel, len(sizes[0]), offset, whole, group)

    def finish(self) -> list[tuple[int, int]]:
        """For each launch, the nanoseconds from when it was queued to its start and to its end."""
        _call("clFinish", self._queue)
        with self._lock:
            launches, self._launches = self._launches, []
        self._written.clear()
        times = []
        for events in launches:
            if any(_status(event) < 0 for event in events):
                raise ClscopeError("a command ended with an error")
            times.append(_times(events[0], events[-1]))
            for event in events:
                _call("clReleaseEvent", event)
        return times

    # On the side, while the queue is busy

    def running(self) -> int | None:
        """The position of the first launch that has not ended."""
        with self._lock:
            unfinished = (n for n, each in enumerate(self._launches) if any(map(_status, each)))
            return next(unfinished, None)

    def peek(self, number: int, offset: int, size: int) -> None:
        given = self._buffers[number], 1, offset, size, self._mirrors[number] + offset
        _call("clEnqueueReadBuffer", self._side_queue, *given, 0, None, None)

    def poke(self, number: int, offsets: Sequence[int], data: bytes) -> None:
        for offset in offsets:
            given = self._buffers[number], 1, offset, len(data), data
            _call("clEnqueueWriteBuffer", self._side_queue, *given, 0, None, None)


def _status(event: c_void_p) -> int:
    status = ctypes.c_int()
    query = cl.EVENT_COMMAND_EXECUTION_STATUS
    _call("clGetEventInfo", event, query, ctypes.sizeof(status), byref(status), None)
    return status.value


def _times(first: c_void_p, last: c_void_p) -> tuple[int, int]:
    def time_of(event: c_void_p, query: int) -> int:
        value = ctypes.c_uint64()
        _call("clGetEventProfilingInfo", event, query, ctypes.sizeof(value), byref(value), None)
        return value.value

    queued = time_of(first, cl.PROFILING_COMMAND_QUEUED)
    start, end = time_of(first, cl.PROFILING_COMMAND_START), time_of(last, cl.PROFILING_COMMAND_END)
    return start - queued, end - queued


def _serve(driver: Driver, connection: Connection) -> None:
    """A message is a list of requests, and whether the last is to be answered. Any other that fails
    leaves the device in an unknown state, so all later ones fail too."""
    broken = ""
    while True:
        try:
            requests, wants_answer = connection.recv()
        except (EOFError, OSError):
            os._exit(0)  # Some runtimes hang or crash in their destructors.
        answer: tuple[str, object] = "lost", broken
        for position, (name, *arguments) in enumerate(() if broken else requests, 1):
            try:
                answer = "done", getattr(driver, name)(*arguments)
            except ClscopeError as error:
                is_last = wants_answer and position == len(requests)
                answer = "refused" if is_last else "lost", error.message
                broken = "" if is_last else error.message
                break
        if wants_answer:
            connection.send(answer)


def _main(main: int, side: int, heap: int) -> None:
    driver = Driver(heap)
    threading.Thread(target=_serve, args=(driver, Connection(side)), daemon=True).start()
    _serve(driver, Connection(main))


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
