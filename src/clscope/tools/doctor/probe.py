"""A small host program for `clscope doctor`, whose kernel has one fault.

Its argument names the OpenCL library to call. It is run as a script, and needs only ctypes.
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

PLANTED_FAULT = ("out-of-bounds-write", "if (i == 0) squares[get_global_size(0)] = 0;")
"""Its kind, and the text of its line."""

_SOURCE = b"""__kernel void probe(__global int *squares) {
    int i = get_global_id(0);
    squares[i] = mul24(i, i);
    if (i == 0) squares[get_global_size(0)] = 0;
}"""
_COUNT = 8
_DEVICE_TYPE_ALL = 0xFFFFFFFF
_MEM_READ_WRITE = 1


def _main(library_name: str) -> None:
    library = ctypes.CDLL(library_name)

    def call(name: str, *arguments: object) -> None:
        if status := library[name](*arguments):
            sys.exit(f"{name} failed with error {status}")

    def create(name: str, *arguments: object) -> c_void_p:
        function, status = library[name], c_int()
        function.restype = c_void_p
        handle = function(*arguments, byref(status))
        if status.value:
            sys.exit(f"{name} failed with error {status.value}")
        return c_void_p(handle)

    platform, device, squares = c_void_p(), c_void_p(), (c_int * _COUNT)()
    size, count = c_size_t(ctypes.sizeof(squares)), c_size_t(_COUNT)
    call("clGetPlatformIDs", 1, byref(platform), None)
    call("clGetDeviceIDs", platform, c_uint64(_DEVICE_TYPE_ALL), 1, byref(device), None)
    context = create("clCreateContext", None, 1, byref(device), None, None)
    queue = create("clCreateCommandQueue", context, device, c_uint64(0))
    program = create("clCreateProgramWithSource", context, 1, byref(c_char_p(_SOURCE)), None)
    call("clBuildProgram", program, 1, byref(device), b"", None, None)
    kernel = create("clCreateKernel", program, b"probe")
    buffer = create("clCreateBuffer", context, c_uint64(_MEM_READ_WRITE), size, None)
    call("clSetKernelArg", kernel, 0, c_size_t(ctypes.sizeof(buffer)), byref(buffer))
    call("clEnqueueNDRangeKernel", queue, kernel, 1, None, byref(count), None, 0, None, None)
    call("clEnqueueReadBuffer", queue, buffer, 1, c_size_t(0), size, squares, 0, None, None)
    if list(squares) != [i * i for i in range(_COUNT)]:
        sys.exit(f"the kernel computed {list(squares)}, which are not the squares")


if __name__ == "__main__":
    _main(sys.argv[1])
