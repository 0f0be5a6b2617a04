"""Works out from a snapshot where a process crashed, in whose code, and why."""

import re
import signal
from collections.abc import Iterator, Sequence

from clscope.binary import names
from clscope.binary.disassemble import Disassembler
from clscope.binary.disassembly import processors
from clscope.binary.unwind import DWARF_NAMES, RIP, RSP
from clscope.results.findings import Stack
from clscope.tools.crash.code import listing_of
from clscope.tools.crash.frames import MachineFrame, Process
from clscope.tools.crash.results import CodeOrigin, Crash, Executed, StackLevel
from clscope.tools.crash.snapshot import Fault, Snapshot
from clscope.tools.crash.watching import Spy
from clscope.vendors.machine_code import plain_name, without_wrapper
from clscope.vendors.pocl import PoclCode

_BEFORE, _AFTER = 4, 2
"""How many instructions are shown on each side of the faulting one."""
_LONGEST_INSTRUCTION = 15
_PAGE = 4096
_SI_KERNEL = 0x80
# By signal and `si_code`: see sigaction(2).
_CAUSES = {
    (signal.SIGSEGV, 1): "nothing is mapped at that address",
    (signal.SIGSEGV, 2): "that address does not allow this access",
    (signal.SIGSEGV, _SI_KERNEL): (
        "the processor does not say at which address: it is misaligned for a vector "
        "instruction, or beyond all possible memory"
    ),
    (signal.SIGBUS, _SI_KERNEL): "an address from the stack or frame pointer is beyond all memory",
    (signal.SIGBUS, 1): "that address is misaligned",
    (signal.SIGBUS, 2): "that address is past the end of a mapped file",
    (signal.SIGFPE, 1): "an integer was divided by zero, or the quotient overflowed",
}
_GENERAL_CAUSES = {
    signal.SIGILL: "an illegal instruction; compilers put one where behaviour is undefined",
    signal.SIGTRAP: "a trap instruction",
    signal.SIGFPE: "a floating-point exception that the program had enabled",
    signal.SIGABRT: "abort() was called, as by a failed assertion or on finding the heap corrupt",
}
_SYSTEM_LIBRARY = re.compile(r"(ld|libc|libm|libmvec|libpthread|libgcc_s|libstdc\+\+)[-.]")
_REGISTER = re.compile(r"%(?:[re]?([abcd]x|[sd]i|[sb]p)|(r\d+)[dwb]?)\b")


def is_in_kernel(snapshot: Snapshot, watch: Spy) -> bool:
    frames = Process(snapshot, watch, ()).frames()
    return any(frame.code and frame.code.is_kernel for frame in frames)


def diagnose(
    snapshot: Snapshot, watch: Spy, source_paths: Sequence[str], *, with_listing: bool = False
) -> Crash:
    fault = snapshot.fault
    process = Process(snapshot, watch, source_paths)
    frames: list[MachineFrame] = []
    in_kernel: list[MachineFrame] = []
    for frame in process.frames():
        if frame.code and frame.code.is_kernel:
            in_kernel.append(frame)
        elif in_kernel:
            break
        frames.append(frame)
    last_enqueued = watch.last_launch(snapshot.process)[1]
    origin = CodeOrigin.KERNEL if in_kernel else _origin(frames, snapshot, bool(last_enqueued))
    stack: Stack = ()
    if in_kernel and in_kernel[0].stack:
        stack = without_wrapper(tuple(place for each in in_kernel for place in each.stack))
    devices = (frame.code.device for frame in frames if frame.code)
    device = next(filter(None, devices), None)
    instructions = _instructions(frames[0], snapshot) if fault.code > 0 else []
    has_address = fault.signal in (signal.SIGSEGV, signal.SIGBUS) and 0 < fault.code < _SI_KERNEL
    lines = in_kernel[0].code.lines if in_kernel and in_kernel[0].code else None
    return Crash(
        process=snapshot.process,
        signal=signal.Signals(fault.signal).name,
        cause=_cause(fault, snapshot.process),
        bad_address=fault.address if has_address else None,
        origin=origin,
        calls=tuple(map(_call, frames)),
        instructions=tuple(instructions),
        registers=_registers(instructions, fault),
        stack=stack if in_kernel else _host_stack(frames),
        kernel=_kernel(in_kernel[-1]) if in_kernel else "",
        runtime=f"{device.platform} {device.driver}" if device else "",
        last_enqueued=last_enqueued,
        is_stack_overflow=_is_stack_overflow(snapshot),
        notes=tuple(_notes(in_kernel, process, watch)),
        form=lines.form if isinstance(lines, PoclCode) else "",
        listing=listing_of(frames) if with_listing else None,
    )


def _cause(fault: Fault, process: int) -> str:
    sender = fault.address & 0xFFFFFFFF
    if fault.code <= 0 and sender != process:
        return f"process {sender} sent the signal"
    number = signal.Signals(fault.signal)
    if fault.code <= 0 and number != signal.SIGABRT:
        return "the program raised the signal itself"
    return _CAUSES.get((number, fault.code)) or _GENERAL_CAUSES.get(number, "a memory fault")


def _is_system(frame: MachineFrame) -> bool:
    return frame.code is not None and _SYSTEM_LIBRARY.match(frame.code.name) is not None


def _origin(frames: Sequence[MachineFrame], snapshot: Snapshot, has_launched: bool) -> CodeOrigin:
    """Whose code crashed. Libraries such as LLVM and TBB count as part of whoever called them."""
    for frame in frames:
        if frame.code and frame.code.device:
            return CodeOrigin.RUNTIME
        if frame.region and frame.region.path == snapshot.executable:
            return CodeOrigin.HOST
        if frame.is_generated and has_launched:
            return CodeOrigin.UNKNOWN
    is_explained = any(frame.code and not _is_system(frame) for frame in frames)
    return CodeOrigin.HOST if is_explained or not has_launched else CodeOrigin.UNKNOWN


def _host_stack(frames: Sequence[MachineFrame]) -> Stack:
    """The host's source lines, from the innermost frame whose source is on this machine."""
    own = (f for f in frames if f.code and not f.code.device and not _is_system(f))
    places = [place for frame in own for place in frame.stack]
    first = next((index for index, place in enumerate(places) if place.text), len(places))
    return tuple(place for place in places[first:] if place.text)


def _kernel(frame: MachineFrame) -> str:
    assert frame.code is not None
    function = frame.code.symbols.functions.at(frame.inside)
    symbol = plain_name(function.symbol) if function else ""
    by_lines = frame.stack[-1].function if frame.stack else ""
    return frame.code.lines.kernel_at(frame.inside) or by_lines or symbol


def _call(frame: MachineFrame) -> StackLevel:
    code = frame.code
    if code is None:
        where = "generated code" if frame.is_generated else frame.region and frame.region.path
        return StackLevel(frame.address, "", where or "no code")
    function = code.symbols.functions.at(frame.inside)
    symbol = f"{frame.file_address:#x}"
    if function:
        name = names.brief(code.symbols.name_of(function))
        symbol = f"{name}+{frame.file_address - function.start:#x}"
    return StackLevel(frame.address, symbol, code.name, frame.stack)


def _instructions(frame: MachineFrame, snapshot: Snapshot) -> list[Executed]:
    """The instructions around the fault.

    They are decoded from the process's own bytes. The file only says where instructions begin.
    """
    code, bias = frame.code, frame.address - frame.file_address
    start = frame.address
    if code and (function := code.symbols.functions.at(frame.file_address)):
        lead_in = Disassembler(code.symbols).decode(function.start, frame.file_address)
        starts = [each.address + bias for each in lead_in][-_BEFORE:]
        start = next((each for each in starts if snapshot.read(each, 1)), start)
    decoder = processors.decoder(processors.named("x86-64"))
    assert decoder is not None
    before = list(decoder(snapshot.read(start, frame.address - start), start))
    following = snapshot.read(frame.address, (_AFTER + 1) * _LONGEST_INSTRUCTION)
    after = list(decoder(following, frame.address))[: _AFTER + 1]
    shown: list[Executed] = []
    for each in before + after:
        stack = code.lines.stack_at(each.address - bias) if code else ()
        shown.append(Executed(each.address, each.data, each.text, *stack[:1]))
    return shown


def _registers(instructions: Sequence[Executed], fault: Fault) -> dict[str, int]:
    """The values of the general registers that the faulting instruction names."""
    text = next((each.text for each in instructions if each.address == fault.registers[RIP]), "")
    used = (numbered or f"r{lettered}" for lettered, numbered in _REGISTER.findall(text))
    return {name: fault.registers[DWARF_NAMES.index(name)] for name in used}


def _is_stack_overflow(snapshot: Snapshot) -> bool:
    fault = snapshot.fault
    if fault.signal != signal.SIGSEGV or not 0 < fault.code < _SI_KERNEL:
        return False
    top = fault.registers[RSP]
    region = snapshot.region_at(top)
    return region is None or "w" not in region.permissions or top - _PAGE <= fault.address < top


def _notes(in_kernel: Sequence[MachineFrame], process: Process, watch: Spy) -> Iterator[str]:
    """Why a crash in a kernel has no line, or an uncertain one."""
    if not in_kernel or (code := in_kernel[0].code) is None:
        return
    yield from code.lines.notes
    stack = in_kernel[0].stack
    if stack and not stack[0].line:
        yield "the runtime's compiler merged code of several lines into this instruction"
    elif stack or code.lines.notes:
        return
    elif not watch.debug_info:
        yield "there is no line, because of --no-debug-info"
    elif code.symbols.debug.is_present:
        yield "the runtime's compiler gave this instruction no line"
    elif not all(program.source for program in process.programs):
        yield "there is no line: the program came as a binary; have it built from source"
    else:
        yield "there is no line: this runtime gave no debug information"
