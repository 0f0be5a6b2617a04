"""Programs: making, building, compiling and linking them."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from clscope.compiler import build as compiler
from clscope.compiler.building.portability_warnings import portability_warnings
from clscope.compiler.frontend.dialect import dialect_of
from clscope.compiler.frontend.options import parse
from clscope.compiler.frontend.spirv.words import MOST_BYTES, InvalidModule, SpirvModule
from clscope.compiler.program import WITHOUT_LINES, WITHOUT_SOURCE_SHAPE
from clscope.compiler.rebuilding import with_current_options
from clscope.compiler.sources.search import Caller
from clscope.device import info
from clscope.device.api.context import ContextObject, require_same_context
from clscope.device.api.platform import require_devices
from clscope.device.calls import Call, handles, require_callback_for_data
from clscope.device.commands.observers import BuildActivity, observed
from clscope.device.mistakes import ApiError, Declined
from clscope.device.objects import ApiObject
from clscope.device.sites import source_callers
from clscope.errors import ClscopeError
from clscope.native import constants as cl
from clscope.results.messages import BuildFailed

_FAILURES = {
    "clBuildProgram": (cl.INVALID_BUILD_OPTIONS, cl.BUILD_PROGRAM_FAILURE),
    "clCompileProgram": (cl.INVALID_COMPILER_OPTIONS, cl.COMPILE_PROGRAM_FAILURE),
    "clLinkProgram": (cl.INVALID_LINKER_OPTIONS, cl.LINK_PROGRAM_FAILURE),
}


class ProgramObject(ApiObject):
    kinds = ("program",)

    def __init__(
        self, context: ContextObject, source: bytes | None, built: compiler.Program | None = None
    ) -> None:
        super().__init__(context)
        self.context = context
        self.source = source
        """OpenCL C, or SPIR-V with its specialisation constants as they have been set."""
        self.module: SpirvModule | None = None
        """The SPIR-V as the program gave it."""
        self.built = built
        self.status = cl.BUILD_NONE
        self.options = self.log = ""
        self.had_options = False
        """False if `clBuildProgram` was given a null pointer for the options."""
        self.kernel_count = 0
        self.is_linked = False
        """Whether clLinkProgram made it."""

    def executable(self) -> compiler.Program:
        usable = self.status in (cl.BUILD_SUCCESS, cl.BUILD_NONE)
        if self.built and self.built.kind == "executable" and usable:
            return self.built
        state = {
            cl.BUILD_NONE: "has not been built",
            cl.BUILD_ERROR: "failed to build",
            cl.BUILD_IN_PROGRESS: "is still being built",
        }.get(self.status, "is compiled but not linked")
        raise ApiError(cl.INVALID_PROGRAM_EXECUTABLE, f"the program {state}")

    def destroy(self) -> None:
        device = self.context.device
        if built := self.built:
            device.scheduler.after_pending(lambda: device.runner.forget(built))


def _run_build(
    call: Call, program: ProgramObject, options: str, run_compiler: Callable[[], compiler.Program]
) -> None:
    """Builds, compiles or links, and sets the program's status and log.

    The device's lock is given up meanwhile, so other threads' calls go on.
    """
    device = call.device
    bad_options, failure = _FAILURES[call.name]
    program.status, program.options, program.log = cl.BUILD_IN_PROGRESS, options, ""
    activity = BuildActivity(call.name, options, source=program.source, site=call.site)
    try:
        with device.scheduler.unlocked(), observed(device.observers, activity):
            activity.program = run_compiler()
    except compiler.InvalidOptions as error:
        program.log = f"error: {error.message}\n"
        raise ApiError(bad_options, error.message, error.hint or "") from None
    except compiler.BuildError as error:
        program.log = error.log
        device.reporter.send(BuildFailed(error.log))
        raise Declined(failure) from None
    except ClscopeError as error:
        program.log = f"error: {error.message}\n"
        device.reporter.failure(error, call.name)
        raise Declined(failure) from None
    finally:
        program.status = cl.BUILD_SUCCESS if activity.program else cl.BUILD_ERROR
        if program.source is not None and program.built:
            program.destroy()
            program.built = None
    program.built = activity.program
    program.log = activity.program.log
    if (real := device.settings.device) and program.built.options.dialect != dialect_of(
        real.imitation
    ):
        device.reporter.warn(
            f"a program needs an extension or a feature that {real.name} does not have, so it "
            "builds there only under clscope"
        )
    for note in WITHOUT_SOURCE_SHAPE, WITHOUT_LINES:
        if note in program.log and device.settings.checks:
            device.reporter.warn(note)
    if "values" in device.settings.checks:
        for warning in portability_warnings(activity.program):
            device.reporter.send_first(warning)


def _require_changeable(program: ProgramObject) -> None:
    if program.status == cl.BUILD_IN_PROGRESS:
        raise ApiError(cl.INVALID_OPERATION, "another thread is building the program")
    if program.kernel_count:
        message = f"the program still has kernels ({program.kernel_count})"
        raise ApiError(cl.INVALID_OPERATION, message, "release them before building it again")


def _read_options(call: Call, address: int) -> str:
    return os.fsdecode(call.host.read_string(address))


def _callers(call: Call, program: ProgramObject, directory: Path) -> list[Caller]:
    """Where the host made the program and where it builds it. Its source is likely to be near."""
    return source_callers((*program.created_at(), *call.site()), directory)


@handles("clCreateProgramWithSource")
def create_with_source(
    call: Call, context: ContextObject, count: int, strings: int, lengths: int
) -> int:
    addresses = call.words(strings, count, "strings")
    sizes = call.words(lengths, count, "lengths") if lengths else (0,) * count
    if not all(addresses):
        raise ApiError(cl.INVALID_VALUE, f"`strings[{addresses.index(0)}]` is null")
    pieces = (
        call.host.read(address, size) if size else call.host.read_string(address)
        for address, size in zip(addresses, sizes, strict=True)
    )
    # Lengths often count the terminating null, or all of an array that is only partly used.
    return call.create(
        ProgramObject(context, b"".join(piece.partition(b"\0")[0] for piece in pieces))
    )


@handles("clCreateProgramWithIL", "clCreateProgramWithILKHR")
def create_with_il(call: Call, context: ContextObject, address: int, length: int) -> int:
    if not call.device.abilities.spirv:
        if not (real := call.device.settings.device):
            raise ApiError(cl.INVALID_OPERATION, "the imitated device does not support SPIR-V")
        call.device.reporter.warn(f"{real.name} takes SPIR-V only under clscope")
    if not (address and 0 < length <= MOST_BYTES):
        message = f"`il` is null, or its length, {length}, is not from 1 to {MOST_BYTES}"
        raise ApiError(cl.INVALID_VALUE, message)
    try:
        module = SpirvModule(call.host.read(address, length))
    except InvalidModule as error:
        raise ApiError(cl.INVALID_VALUE, error.message, error.hint or "") from None
    program = ProgramObject(context, module.data)
    program.module = module
    return call.create(program)


@handles("clSetProgramSpecializationConstant")
def set_constant(call: Call, program: ProgramObject, number: int, size: int, address: int) -> None:
    if not (program.module and program.source):
        raise ApiError(cl.INVALID_PROGRAM, "the program was not made from SPIR-V")
    wanted = program.module.constant_size(number)
    if wanted is None:
        raise ApiError(cl.INVALID_SPEC_ID, f"the module has no specialisation constant {number}")
    if size != wanted or not address:
        given = f"{size} were given" if address else "`spec_value` is null"
        raise ApiError(cl.INVALID_VALUE, f"the constant {number} has {wanted} bytes; {given}")
    program.source = program.module.specialised(
        program.source, number, call.host.read(address, size)
    )


def _load(call: Call, binary: bytes) -> compiler.Program:
    """Loads a binary, and rebuilds it with this run's --build-options.

    If that fails the binary is refused, and most hosts then build from their source.
    """
    device, directory = call.device, call.host.directory()
    try:
        with device.scheduler.unlocked():
            built = with_current_options(compiler.from_binary(binary), directory, device.settings)
    except compiler.InvalidBinary as error:
        raise ApiError(cl.INVALID_BINARY, error.message, error.hint or "") from None
    except compiler.BuildError as error:
        device.reporter.send(BuildFailed(error.log))
        raise ApiError(
            cl.INVALID_BINARY,
            "the program binary cannot be rebuilt with this run's --build-options and device",
            "delete the stored binary, so that the program is built from its source",
        ) from None
    if built.recipe is None:
        device.reporter.warn(
            "an earlier clscope linked this program binary, and it keeps any --build-options that"
            " it had then; delete it to be sure of none"
        )
    return built


@handles("clCreateProgramWithBinary")
def create_with_binary(
    call: Call,
    context: ContextObject,
    count: int,
    devices: int,
    lengths: int,
    binaries: int,
    status: int,
) -> int:
    require_devices(call, count, devices)
    size = call.words(lengths, count, "lengths")[0]
    address = call.words(binaries, count, "binaries")[0]
    try:
        if not (size and address):
            raise ApiError(cl.INVALID_VALUE, "the binary is null or has the length 0")
        built = _load(call, call.host.read(address, size))
    except ApiError as error:
        call.host.write(status, info.uint(error.code) * count)
        raise
    call.host.write(status, info.uint(cl.SUCCESS) * count)
    return call.create(ProgramObject(context, None, built))


@handles("clBuildProgram")
def build(
    call: Call,
    program: ProgramObject,
    count: int,
    devices: int,
    address: int,
    notify: int,
    data: int,
) -> None:
    require_devices(call, count, devices, optional=True)
    require_callback_for_data(notify, data)
    _require_changeable(program)
    if program.is_linked:
        raise ApiError(
            cl.INVALID_OPERATION,
            "the program was made by clLinkProgram, not from source or a binary",
            "a linked program needs no build; to make an executable of a library, link it",
        )
    options, directory = _read_options(call, address), call.host.directory()
    source, binary = program.source, program.built
    program.had_options = bool(address)

    def run_compiler() -> compiler.Program:
        if source is not None:
            host = partial(_callers, call, program, directory)
            return compiler.build(source, options, directory, call.device.settings, host=host)
        assert binary
        parse(options, directory)  # Only to refuse invalid ones.
        return binary if binary.kind == "executable" else compiler.link([binary], "")

    call.call_back(notify, program.handle, data)
    _run_build(call, program, options, run_compiler)


@handles("clCompileProgram")
def compile_program(
    call: Call,
    program: ProgramObject,
    count: int,
    devices: int,
    address: int,
    header_count: int,
    header_list: int,
    name_list: int,
    notify: int,
    data: int,
) -> None:
    require_devices(call, count, devices, optional=True)
    require_callback_for_data(notify, data)
    headers: dict[str, bytes] = {}
    if header_count or header_list or name_list:
        handles = call.words(header_list, header_count, "input_headers")
        names = call.words(name_list, header_count, "header_include_names")
        for index, (handle, name) in enumerate(zip(handles, names, strict=True)):
            header = call.device.objects.find(ProgramObject, handle, f"`input_headers[{index}]`")
            headers.setdefault(os.fsdecode(call.host.read_string(name)), header.source or b"")
    _require_changeable(program)
    source = program.source
    if source is None:
        raise ApiError(cl.INVALID_OPERATION, "the program was not made from source")
    options, directory = _read_options(call, address), call.host.directory()

    def run_compiler() -> compiler.Program:
        settings, host = call.device.settings, partial(_callers, call, program, directory)
        return compiler.compile_object(source, options, directory, settings, headers, host)

    call.call_back(notify, program.handle, data)
    _run_build(call, program, options, run_compiler)


@handles("clLinkProgram")
def link(
    call: Call,
    context: ContextObject,
    count: int,
    devices: int,
    address: int,
    input_count: int,
    input_list: int,
    notify: int,
    data: int,
) -> int:
    require_devices(call, count, devices, optional=True)
    require_callback_for_data(notify, data)
    inputs = []
    for index, handle in enumerate(call.words(input_list, input_count, "input_programs")):
        name = f"`input_programs[{index}]`"
        given = call.device.objects.find(ProgramObject, handle, name)
        require_same_context(context, given.context, "the new program", name)
        if not given.built or given.built.kind == "executable":
            raise ApiError(
                cl.INVALID_OPERATION,
                f"{name} is neither a compiled object nor a library",
                "make it with clCompileProgram, not clBuildProgram",
            )
        inputs.append(given.built)
    options = _read_options(call, address)
    program = ProgramObject(context, None)
    program.is_linked = True
    try:
        _run_build(call, program, options, lambda: compiler.link(inputs, options))
    except Declined:  # The program is made all the same, to hold the log.
        call.call_back(notify, call.create(program), data)
        raise
    call.call_back(notify, call.create(program), data)
    return program.handle
