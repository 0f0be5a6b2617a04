"""clFFT's transforms in one and two dimensions, in place, against numpy's."""

import ctypes
import ctypes.util
from ctypes import byref, c_size_t, c_uint, c_void_p

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from suites.applications.comparison import compare, relative
from suites.applications.workspace import fresh_home

_SHAPES = {"1024": (1024,), "60 by 35": (35, 60)}
_FORWARD = -1
_TOLERANCE = 1e-6


class SetupData(ctypes.Structure):
    _fields_ = (("major", c_uint), ("minor", c_uint), ("patch", c_uint), ("flags", ctypes.c_uint64))


class Library:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(ctypes.util.find_library("clFFT"))

    def call(self, function: str, *arguments: object) -> None:
        if status := self._library[function](*arguments):
            raise SystemExit(f"{function} returned {status}")


def transform(
    clfft: Library, queue: cl.CommandQueue, signal: NDArray[np.complex64]
) -> NDArray[np.complex64]:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(queue.context, flags, hostbuf=signal)
    plan = c_size_t()
    lengths = (c_size_t * signal.ndim)(*reversed(signal.shape))  # The fastest index comes first.
    context = c_void_p(queue.context.int_ptr)
    clfft.call("clfftCreateDefaultPlan", byref(plan), context, signal.ndim, lengths)
    queues = (1, byref(c_void_p(queue.int_ptr)))
    no_events = (0, None, None)
    in_place = (byref(c_void_p(buffer.int_ptr)), None, None)
    clfft.call("clfftEnqueueTransform", plan, _FORWARD, *queues, *no_events, *in_place)
    spectrum = np.empty_like(signal)
    cl.enqueue_copy(queue, spectrum, buffer)
    clfft.call("clfftDestroyPlan", byref(plan))
    return spectrum


def main() -> None:
    clfft, setup = Library(), SetupData()
    clfft.call("clfftSetup", byref(setup))
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    random = np.random.default_rng(0)
    for name, shape in _SHAPES.items():
        signal = (random.normal(size=shape) + 1j * random.normal(size=shape)).astype(np.complex64)
        result = transform(clfft, queue, signal).view(np.float32)
        reference = np.fft.fftn(signal.astype(np.complex128)).view(np.float64)
        compare(name, "fft_fwd", result, reference, _TOLERANCE, relative)
    clfft.call("clfftTeardown")


if __name__ == "__main__":
    with fresh_home():
        main()
