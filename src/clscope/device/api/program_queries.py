"""The queries about a program: `clGetProgramInfo` and `clGetProgramBuildInfo`."""

from clscope.compiler import build as compiler
from clscope.device import info
from clscope.device.api.program import ProgramObject
from clscope.device.calls import Call, handles
from clscope.device.mistakes import ApiError, Declined
from clscope.device.objects import ApiObject
from clscope.native import constants as cl
from clscope.native.layout import Space

_BINARY_TYPES = {
    "executable": cl.PROGRAM_BINARY_TYPE_EXECUTABLE,
    "object": cl.PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
    "library": cl.PROGRAM_BINARY_TYPE_LIBRARY,
}


def _binary(program: ProgramObject) -> bytes:
    return compiler.to_binary(program.built) if program.built else b""


def _give_binary(call: Call, program: ProgramObject) -> bytes:
    """Answers CL_PROGRAM_BINARIES, whose value is a list of the host's pointers.

    The binary is written where each one points, and the list stays as it is.
    """
    _, size, address, _ = call.trailer
    count = len(program.context.ids)
    places = call.host.read_words(address, count) if address and size >= 8 * count else (0,) * count
    for place in places:
        call.host.write(place, _binary(program))
    return info.ulong(*places)


def _executable(program: ProgramObject) -> compiler.Program:
    try:
        return program.executable()
    except ApiError as error:  # Wrappers ask, to learn whether it is built.
        raise Declined(error.code) from None


@handles("clGetProgramInfo")
def get_program_info(call: Call, program: ProgramObject, name: int) -> bytes | None:
    match name:
        case cl.PROGRAM_BINARY_SIZES:
            return info.ulong(len(_binary(program))) * len(program.context.ids)
        case cl.PROGRAM_BINARIES:
            return _give_binary(call, program)
        case cl.PROGRAM_NUM_KERNELS:
            return info.ulong(len(_executable(program).kernels))
        case cl.PROGRAM_KERNEL_NAMES:
            kernels = _executable(program).kernels.values()
            return info.text(";".join(each.entry_point for each in kernels))
        case cl.PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | cl.PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
            _executable(program)
            return info.uint(0)
    return {
        cl.PROGRAM_REFERENCE_COUNT: info.references(program),
        cl.PROGRAM_CONTEXT: info.handle(program.context),
        cl.PROGRAM_NUM_DEVICES: info.uint(len(program.context.ids)),
        cl.PROGRAM_DEVICES: b"".join(map(info.handle, program.context.ids)),
        cl.PROGRAM_SOURCE: (b"" if program.module else program.source or b"") + b"\0",
        cl.PROGRAM_IL: program.module.data if program.module else b"",
    }.get(name)


def _variable_bytes(program: ProgramObject) -> int:
    from clscope.compiler.ir.parser import parse

    if not program.built:
        return 0
    variables = parse(program.built.ir()).globals.values()
    return sum(variable.content.size for variable in variables if variable.space == Space.GLOBAL)


@handles("clGetProgramBuildInfo")
def get_build_info(
    call: Call, program: ProgramObject, device: ApiObject, name: int
) -> bytes | None:
    if name == cl.PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
        return info.ulong(_variable_bytes(program))
    built = program.built
    return {
        cl.PROGRAM_BUILD_STATUS: info.uint(program.status),
        cl.PROGRAM_BUILD_OPTIONS: info.text(program.options),
        cl.PROGRAM_BUILD_LOG: info.text(program.log),
        cl.PROGRAM_BINARY_TYPE: info.uint(
            _BINARY_TYPES[built.kind] if built else cl.PROGRAM_BINARY_TYPE_NONE
        ),
    }.get(name)
