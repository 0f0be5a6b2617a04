"""Kernels and their arguments."""

import os
from dataclasses import replace

from clscope.compiler.signature import KernelSignature, Parameter
from clscope.device import info
from clscope.device.api import flags, resources
from clscope.device.api.buffer import Buffer
from clscope.device.api.context import require_same_context
from clscope.device.api.host_memory import value_of_argument
from clscope.device.api.image import Image
from clscope.device.api.memory import Memory
from clscope.device.api.program import ProgramObject
from clscope.device.api.sampler import Sampler
from clscope.device.api.svm import Allocation, allocations
from clscope.device.calls import Call, handles
from clscope.device.host.records import HostValue
from clscope.device.mistakes import ApiError, Declined
from clscope.device.objects import ApiObject
from clscope.executor.launch import LaunchArgument, LocalArgument
from clscope.native import constants as cl
from clscope.native.protocol import PERMIT_EXACT, PERMIT_HANDLE, PERMIT_SHAPE
from clscope.spelling import did_you_mean

_NULL = info.ulong(0)
_NO_HANDLE = info.ulong(2**64 - 1)
_INDIRECT_TYPES = {
    cl.KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL: cl.MEM_TYPE_HOST_INTEL,
    cl.KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL: cl.MEM_TYPE_DEVICE_INTEL,
    cl.KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL: cl.MEM_TYPE_SHARED_INTEL,
}
_FORBIDDEN_FLAGS = {
    "read_only": cl.MEM_WRITE_ONLY,
    "write_only": cl.MEM_READ_ONLY,
    "read_write": cl.MEM_READ_ONLY | cl.MEM_WRITE_ONLY,
}


class Kernel(ApiObject):
    kinds = ("kernel",)

    def __init__(self, program: ProgramObject, signature: KernelSignature) -> None:
        super().__init__(program)
        self.program = program
        self.context = program.context
        self.built = program.executable()
        self.signature = signature
        self.parameters = signature.parameters
        self.arguments: list[LaunchArgument] = [None] * len(self.parameters)
        self.given: list[bytes | None] = [None] * len(self.parameters)
        """Each argument as the program gave it: a value, a handle, or the size of local memory."""
        self.is_changed = False
        """Whether `given` has changed since the fast path's copy of it was made."""
        self.unset = set(range(len(self.parameters)))
        """The indices of the arguments that the program has yet to set."""
        self.memories: dict[int, Memory] = {}
        self.host_values: dict[int, HostValue] = {}
        """The types of the values that have been set since its last launch, where known."""
        self.indirect: tuple[Allocation, ...] = ()
        """The SVM allocations that `clSetKernelExecInfo` has named."""
        self.indirect_types: frozenset[int] = frozenset()
        """The types of USM of which it may reach every allocation."""
        self.largest_locals: dict[int, int] = {}
        """The largest size that each `__local` argument has ever had."""
        self.oversized_constants: dict[int, int] = {}
        """The size of each `__constant` argument that is past the device's limit."""
        limits = self.context.device.limits
        self.shortage = resources.shortage(signature, limits)
        """Why no launch of it fits the device, and the cure; None if one may."""
        self.always_fits = signature.local_bytes <= limits.local_memory and not self.shortage
        """Whether every mix of the arguments that it has had is within the device's limits."""
        self.valid_sizes: dict[tuple[object, ...], tuple[tuple[int, ...], ...]] = {}
        """Launch sizes that have been found valid, by the arguments that gave them."""
        program.kernel_count += 1

    def destroy(self) -> None:
        self.program.kernel_count -= 1

    @property
    def local_bytes(self) -> int:
        given = (each.size for each in self.arguments if isinstance(each, LocalArgument))
        return self.signature.local_bytes + sum(given)

    def parameter(self, index: int) -> Parameter:
        if index >= len(self.parameters):
            count = len(self.parameters)
            message = f"there is no argument {index}: `{self.signature.name}` takes {count}"
            raise ApiError(cl.INVALID_ARG_INDEX, message, "arguments are counted from 0")
        return self.parameters[index]

    def describe(self, index: int) -> str:
        return f"argument {index} `{self.parameters[index].name}`"

    def describe_argument(self, index: int) -> str:
        is_known = index < len(self.parameters)
        return f"{self.describe(index) if is_known else 'an argument'} of `{self.signature.name}`"


def _kernels_of(call: Call, program: ProgramObject) -> dict[str, KernelSignature]:
    """By their entry points."""
    kernels = {each.entry_point: each for each in program.executable().kernels.values()}
    if program.status == cl.BUILD_NONE:
        message = "the program was made from a binary, but has not been built"
        call.tolerate(
            cl.INVALID_PROGRAM_EXECUTABLE, message, "call clBuildProgram for binaries too"
        )
    return kernels


@handles("clCreateKernel")
def create_kernel(call: Call, program: ProgramObject, address: int) -> int:
    kernels = _kernels_of(call, program)
    if not address:
        raise ApiError(cl.INVALID_VALUE, "`kernel_name` is null")
    name = os.fsdecode(call.host.read_string(address))
    if name not in kernels:
        if call.site.is_attribute_lookup:
            raise Declined(cl.INVALID_KERNEL_NAME)
        listed = ", ".join(f"`{each}`" for each in list(kernels)[:8]) or "none"
        raise ApiError(
            cl.INVALID_KERNEL_NAME,
            f"the program has no kernel `{name}`",
            did_you_mean(name, kernels) or f"it has {listed}",
        )
    return call.create(Kernel(program, kernels[name]))


@handles("clCreateKernelsInProgram")
def create_kernels(call: Call, program: ProgramObject, room: int, address: int, count: int) -> None:
    signatures = _kernels_of(call, program).values()
    if address and room < len(signatures):
        message = f"`num_kernels` is {room}, but the program has {len(signatures)}"
        raise ApiError(cl.INVALID_VALUE, message)
    if address:
        made = [
            call.device.objects.add(Kernel(program, each), call.host.new_handle(), call.site)
            for each in signatures
        ]
        call.host.write(address, info.ulong(*made))
    call.host.write(count, info.uint(len(signatures)))


@handles("clCloneKernel")
def clone_kernel(call: Call, source: Kernel) -> int:
    clone = Kernel(source.program, source.signature)
    clone.arguments = source.arguments.copy()
    clone.given = source.given.copy()
    clone.unset = source.unset.copy()
    clone.memories = source.memories.copy()
    clone.indirect, clone.indirect_types = source.indirect, source.indirect_types
    clone.largest_locals = source.largest_locals.copy()
    clone.oversized_constants = source.oversized_constants.copy()
    clone.always_fits = source.always_fits
    return call.create(clone)


@handles("clSetKernelArg")
def set_argument(call: Call, kernel: Kernel, index: int, size: int, value: bytes | None) -> None:
    parameter = kernel.parameter(index)
    if parameter.kind == "local":
        _set_local(call, kernel, index, size, value)
    elif size != parameter.size:
        raise _wrong_size(kernel, index, size)
    elif parameter.kind == "value":
        if value is None:
            raise ApiError(cl.INVALID_ARG_VALUE, f"the value for {kernel.describe(index)} is null")
        if len(value) != size:
            message = f"{kernel.describe(index)} has {size} bytes, past the device's limit"
            raise ApiError(cl.INVALID_ARG_SIZE, message, "pass it in a buffer")
        kernel.arguments[index] = value
        if given := value_of_argument(call, kernel.signature.name, index):
            kernel.host_values[index] = given
        elif kernel.host_values:
            kernel.host_values.pop(index, None)
        call.permit = PERMIT_SHAPE
    else:  # A null `arg_value` counts as a null handle.
        _HANDLE_SETTERS[parameter.kind](call, kernel, index, int.from_bytes(value or b"", "little"))
    kernel.given[index] = info.ulong(size) if parameter.kind == "local" else value or _NULL
    kernel.is_changed = True
    if kernel.unset:
        kernel.unset.discard(index)


def _wrong_size(kernel: Kernel, index: int, size: int) -> ApiError:
    parameter = kernel.parameters[index]
    article = "an" if parameter.type_name[:1].lower() in ("a", "e", "i", "o") else "a"
    what, help = f"{article} {parameter.type_name} of {parameter.size} bytes", ""
    if parameter.kind != "value":
        handle = "cl_sampler" if parameter.kind == "sampler" else "cl_mem"
        what = f"{article} {parameter.type_name}, set from a {handle} of 8 bytes"
        help = f"pass sizeof({handle}) and the address of the handle"
    elif parameter.type_name.endswith("3") and 4 * size == 3 * parameter.size:
        help = "a vector of three has the size of a vector of four"
    given = f"{size} were given" if size != 1 else "1 was given"
    return ApiError(cl.INVALID_ARG_SIZE, f"{kernel.describe(index)} is {what}; {given}", help)


def _set_local(call: Call, kernel: Kernel, index: int, size: int, value: bytes | None) -> None:
    if value is not None:
        message = f"{kernel.describe(index)} is in local memory, so its value must be null"
        raise ApiError(cl.INVALID_ARG_VALUE, message, "pass the size in bytes, and NULL")
    if not size:
        message = f"{kernel.describe(index)} is in local memory, and its size is 0"
        raise ApiError(cl.INVALID_ARG_SIZE, message)
    kernel.arguments[index] = LocalArgument(size)
    if size > kernel.largest_locals.get(index, 0):
        kernel.largest_locals[index] = size
        most = kernel.signature.local_bytes + sum(kernel.largest_locals.values())
        if most > call.device.limits.local_memory:
            _check_every_launch(call, kernel)
    call.permit = PERMIT_SHAPE


def _check_every_launch(call: Call, kernel: Kernel) -> None:
    """A launch might now exceed a limit, so the shim may no longer assume that it succeeds."""
    if kernel.always_fits:
        kernel.always_fits = False
        call.device.revoke_permits()


def _set_buffer(call: Call, kernel: Kernel, index: int, handle: int) -> None:
    if not handle:
        _set_memory(call, kernel, index, None)
        call.permit = PERMIT_EXACT
        return
    buffer = call.device.objects.live.get(handle)
    if not isinstance(buffer, Buffer):
        raise call.device.objects.invalid("buffer", handle, kernel.describe(index))
    _set_memory(call, kernel, index, buffer)
    call.permit = PERMIT_HANDLE


def _set_image(call: Call, kernel: Kernel, index: int, handle: int) -> None:
    parameter, name = kernel.parameters[index], kernel.describe(index)
    image = call.device.objects.find(Image, handle, name)
    if parameter.element_type.replace("_depth", "") != image.shape.kernel_type:
        message = f"{name} is an {parameter.element_type}; an {image.shape.kernel_type} was given"
        raise ApiError(cl.INVALID_MEM_OBJECT, message)
    if "_depth" in parameter.element_type and image.layout.channel_order != cl.DEPTH:
        message = f"{name} is an {parameter.element_type}, but the image's order is not CL_DEPTH"
        raise ApiError(cl.INVALID_MEM_OBJECT, message)
    if forbidden := image.flags & _FORBIDDEN_FLAGS.get(parameter.access, 0):
        message = f"{name} is {parameter.access}, but the image is {flags.names(forbidden)}"
        raise ApiError(cl.INVALID_ARG_VALUE, message)
    _set_memory(call, kernel, index, image)
    call.permit = PERMIT_HANDLE


def _set_sampler(call: Call, kernel: Kernel, index: int, handle: int) -> None:
    name = kernel.describe(index)
    sampler = call.device.objects.find(Sampler, handle, name)
    require_same_context(kernel.context, sampler.context, "the kernel", f"the sampler for {name}")
    kernel.arguments[index] = sampler.argument
    call.permit = PERMIT_HANDLE


_HANDLE_SETTERS = {"buffer": _set_buffer, "image": _set_image, "sampler": _set_sampler}


def _set_memory(call: Call, kernel: Kernel, index: int, memory: Memory | None) -> None:
    if memory and memory.context is not kernel.context:
        name = f"the {memory.kinds[0]} for {kernel.describe(index)}"
        require_same_context(kernel.context, memory.context, "the kernel", name)
    if kernel.oversized_constants:
        kernel.oversized_constants.pop(index, None)
    if memory is None:
        kernel.arguments[index] = None
        kernel.memories.pop(index, None)
        return
    kernel.arguments[index] = memory.argument
    kernel.memories[index] = memory
    device = call.device
    if memory.size > device.limits.constant_memory and kernel.parameters[index].space == "constant":
        kernel.oversized_constants[index] = memory.size
        _check_every_launch(call, kernel)


@handles("clSetKernelArgSVMPointer", "clSetKernelArgMemPointerINTEL")
def set_svm_argument(call: Call, kernel: Kernel, index: int, pointer: int) -> None:
    parameter, name = kernel.parameter(index), kernel.describe(index)
    if parameter.kind != "buffer":
        message = f"{name} is a {parameter.type_name}, not a global or constant pointer"
        raise ApiError(cl.INVALID_ARG_VALUE, message)
    known = allocations(kernel.context)
    allocation = known.require(pointer, name, cl.INVALID_ARG_VALUE) if pointer else None
    _set_memory(call, kernel, index, allocation)
    if allocation and (offset := pointer - allocation.host_pointer):
        kernel.arguments[index] = replace(allocation.argument, pointer_offset=offset)
    kernel.given[index] = _NO_HANDLE if allocation else _NULL
    kernel.is_changed = True
    kernel.unset.discard(index)
    call.permit = PERMIT_SHAPE


@handles("clSetKernelExecInfo")
def set_exec_info(call: Call, kernel: Kernel, name: int, size: int, address: int) -> None:
    if name in _INDIRECT_TYPES and size == 4 and address:
        kind = {_INDIRECT_TYPES[name]}
        is_allowed = any(call.host.read(address, size))
        kernel.indirect_types = (
            kernel.indirect_types | kind if is_allowed else kernel.indirect_types - kind
        )
    elif (
        name in (cl.KERNEL_EXEC_INFO_SVM_PTRS, cl.KERNEL_EXEC_INFO_USM_PTRS_INTEL) and size % 8 == 0
    ):
        pointers = call.words(address, size // 8, "param_value") if size else ()
        known = allocations(kernel.context)
        found = (known.require(at, "an entry of `param_value`") for at in pointers if at)
        kernel.indirect = tuple(dict.fromkeys(found))
    elif name == cl.KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM and size == 4 and address:
        if any(call.host.read(address, size)):
            raise ApiError(cl.INVALID_OPERATION, "this device has no fine-grained system SVM")
    else:
        message = f"`param_name` {name:#x} with a value of {size} bytes is not known"
        raise ApiError(cl.INVALID_VALUE, message)
