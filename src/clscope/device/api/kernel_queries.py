"""The queries about a kernel: `clGetKernelInfo` and its relatives."""

import math

from clscope.device import info
from clscope.device.api.kernel import Kernel
from clscope.device.calls import Call, handles
from clscope.device.mistakes import ApiError
from clscope.device.state import DeviceId
from clscope.native import constants as cl

_SPACES = {
    "global": cl.KERNEL_ARG_ADDRESS_GLOBAL,
    "local": cl.KERNEL_ARG_ADDRESS_LOCAL,
    "constant": cl.KERNEL_ARG_ADDRESS_CONSTANT,
    "private": cl.KERNEL_ARG_ADDRESS_PRIVATE,
}
_ACCESSES = {
    "read_only": cl.KERNEL_ARG_ACCESS_READ_ONLY,
    "write_only": cl.KERNEL_ARG_ACCESS_WRITE_ONLY,
    "read_write": cl.KERNEL_ARG_ACCESS_READ_WRITE,
    "none": cl.KERNEL_ARG_ACCESS_NONE,
}
_QUERIES_WITH_INPUT = (
    cl.KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
    cl.KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
    cl.KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT,
)
_QUALIFIERS = {
    "const": cl.KERNEL_ARG_TYPE_CONST,
    "restrict": cl.KERNEL_ARG_TYPE_RESTRICT,
    "volatile": cl.KERNEL_ARG_TYPE_VOLATILE,
}


@handles("clGetKernelInfo")
def get_kernel_info(call: Call, kernel: Kernel, name: int) -> bytes | None:
    return {
        cl.KERNEL_FUNCTION_NAME: info.text(kernel.signature.entry_point),
        cl.KERNEL_NUM_ARGS: info.uint(len(kernel.parameters)),
        cl.KERNEL_REFERENCE_COUNT: info.references(kernel),
        cl.KERNEL_CONTEXT: info.handle(kernel.context),
        cl.KERNEL_PROGRAM: info.handle(kernel.program),
        cl.KERNEL_ATTRIBUTES: info.text(kernel.signature.attributes),
    }.get(name)


@handles("clGetKernelArgInfo")
def get_argument_info(call: Call, kernel: Kernel, index: int, name: int) -> bytes | None:
    parameter = kernel.parameter(index)
    if not kernel.built.options.argument_info:
        code, message = cl.KERNEL_ARG_INFO_NOT_AVAILABLE, "argument information was not asked for"
        help = "build it with -cl-kernel-arg-info"
        if kernel.program.had_options:
            raise ApiError(code, message, help)
        call.tolerate(code, message, help)  # PoCL keeps it when the options are null.
    qualifiers = sum(_QUALIFIERS[word] for word in parameter.qualifiers)
    return {
        cl.KERNEL_ARG_ADDRESS_QUALIFIER: info.uint(_SPACES[parameter.space]),
        cl.KERNEL_ARG_ACCESS_QUALIFIER: info.uint(_ACCESSES[parameter.access]),
        cl.KERNEL_ARG_TYPE_NAME: info.text(parameter.type_name),
        cl.KERNEL_ARG_TYPE_QUALIFIER: info.ulong(qualifiers),
        cl.KERNEL_ARG_NAME: info.text(parameter.name),
    }.get(name)


def _require_device(call: Call, device: int) -> None:
    """Null stands for the only device."""
    if device:
        call.device.objects.find(DeviceId, device, "`device`")


@handles("clGetKernelWorkGroupInfo")
def get_work_group_info(call: Call, kernel: Kernel, device: int, name: int) -> bytes | None:
    _require_device(call, device)
    largest, signature = call.device.limits.work_group_size, kernel.signature
    width = call.device.sub_group_size
    return {
        cl.KERNEL_WORK_GROUP_SIZE: info.ulong(largest),
        cl.KERNEL_COMPILE_WORK_GROUP_SIZE: info.ulong(*signature.required_local_size or (0, 0, 0)),
        cl.KERNEL_LOCAL_MEM_SIZE: info.ulong(min(kernel.local_bytes, (1 << 64) - 1)),
        cl.KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: info.ulong(min(largest, width)),
        cl.KERNEL_PRIVATE_MEM_SIZE: info.ulong(signature.private_bytes),
        cl.KERNEL_SPILL_MEM_SIZE_INTEL: info.ulong(0),
    }.get(name)


def _sub_group_value(
    call: Call, name: int, input_size: int, address: int, room: int
) -> bytes | None:
    limits, width = call.device.limits, call.device.sub_group_size
    if name == cl.KERNEL_MAX_NUM_SUB_GROUPS:
        return info.ulong(-(-limits.work_group_size // width))
    if name == cl.KERNEL_COMPILE_NUM_SUB_GROUPS:
        return info.ulong(0)
    if name not in _QUERIES_WITH_INPUT:
        return None
    if input_size not in (8, 16, 24):
        raise ApiError(cl.INVALID_VALUE, f"`input_value_size` is {input_size}, not 1 to 3 size_t")
    given = math.prod(call.words(address, input_size // 8, "input_value"))
    if name == cl.KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE:
        return info.ulong(min(given, width))
    if name == cl.KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE:
        return info.ulong(-(-min(given, 1 << 63) // width))
    size = given * width
    shape = (size, 1, 1) if 0 < size <= limits.local_size_x else (0, 0, 0)
    return info.ulong(*shape[: room // 8 or 3])


@handles("clGetKernelSubGroupInfo", "clGetKernelSubGroupInfoKHR")
def get_sub_group_info(
    call: Call, kernel: Kernel, device: int, name: int, input_size: int, address: int, *answer: int
) -> None:
    _require_device(call, device)
    if not call.device.abilities.sub_groups:
        raise ApiError(cl.INVALID_OPERATION, "the imitated device does not support sub-groups")
    if name == cl.KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL:
        info.answer(call, info.ulong(kernel.signature.sub_group_size), *answer)
    else:
        info.answer(call, _sub_group_value(call, name, input_size, address, answer[0]), *answer)
