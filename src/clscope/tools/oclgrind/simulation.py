"""`oclgrind-kernel`: runs a `.sim` file. With no host program, it needs no device process."""

import ctypes
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from clscope.compiler import build as compiler
from clscope.errors import ClscopeError
from clscope.executor.engine import Executor
from clscope.executor.launch import BufferArgument, Launch, LaunchArgument, LocalArgument
from clscope.executor.memory import Storage
from clscope.sessions.sim import simfile
from clscope.sessions.sim.arguments import SimArgument
from clscope.sessions.sim.errors import SimError
from clscope.settings import Settings
from clscope.tools.oclgrind import dumps, wording
from clscope.tools.oclgrind.diagnostics import Diagnostics
from clscope.tools.oclgrind.flags import Invocation
from clscope.tools.oclgrind.log.occurrences import BUFFER_SHIFT
from clscope.tools.oclgrind.log.quoting import initial_bytes, program_data
from clscope.tools.oclgrind.plugin import options_in


def load(path: str, settings: Settings) -> simfile.Simulation:
    def build(source: bytes, file: Path) -> compiler.Program:
        program = None
        try:
            # gdb's own commands need the file's name.
            named = replace(settings, source_paths=(str(file.absolute()),))
            program = compiler.build(source, "", Path.cwd(), named if settings.debug else settings)
        except compiler.BuildError as error:
            raise SimError(f"Build failure:\n{wording.with_main_file(error.log)}") from None
        except compiler.InvalidOptions as error:
            raise SimError(f"Build failure:\nerror: {error.message}\n") from None
        finally:
            if prefix := options_in(settings).dump_prefix:
                from clscope.tools.oclgrind.device.program_dumps import dump_program

                dump_program(prefix, source, program)
        return program

    simulation = simfile.load(path, build)
    if simulation.warning:
        print(f"clscope: warning: {simulation.warning}", file=sys.stderr)
    return simulation


def _passed(argument: SimArgument) -> LaunchArgument:
    kind, switches = argument.parameter.kind, argument.switches
    if kind == "local":
        return LocalArgument(argument.size)
    if kind != "buffer":
        return argument.data()
    if "null" in switches:
        return None
    storage = Storage(max(argument.size, 1), initialized="noinit" not in switches)
    if storage.initialized:
        storage.view(0, argument.size)[:] = argument.data()
    readable, writable = "wo" not in switches, "ro" not in switches
    return BufferArgument(storage, 0, argument.size, readable=readable, writable=writable)


def _program_memory(program: compiler.Program, executor: Executor) -> Iterator[bytes]:
    variables = program_data(program)
    shown = {name: number << BUFFER_SHIFT for number, name in enumerate(variables, 1)}
    for name, variable in variables.items():
        if not variable.constant and (address := executor.variable_address(program, name)):
            yield ctypes.string_at(address, variable.content.size)
        elif variable.initializer:
            yield initial_bytes(variable.initializer, shown)
        else:
            yield bytes(variable.content.size)


def _launch(executor: Executor, launch: Launch, settings: Settings) -> None:
    if not options_in(settings).instruction_counts:
        sys.stdout.buffer.write(executor.run(launch).printed)
        return
    from clscope.device.commands.observers import LaunchActivity, observed
    from clscope.tools.oclgrind import counts
    from clscope.tools.oclgrind.device.instruction_counts import InstructionCounter

    counter, activity = InstructionCounter(settings, counts.show), LaunchActivity(launch)
    with observed([counter], activity):
        activity.outcome = executor.run(launch, counter.ready)
        sys.stdout.buffer.write(activity.outcome.printed)


def run(
    invocation: Invocation, settings: Settings, prints_capitals: Callable[[], bool] = lambda: False
) -> int:
    """`prints_capitals` is asked after the launch, since the prompt may change it."""
    diagnostics = Diagnostics(invocation)
    diagnostics.stream.flush()
    simulation = load(invocation.operands[0], settings)
    # Python's own handlers would wait for the kernel, which may never end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)

    passed = tuple(map(_passed, simulation.arguments))
    sizes = simulation.global_size, simulation.local_size, (0, 0, 0)
    hooks = options_in(settings).executor_hooks(settings, diagnostics.finding)
    executor, status = Executor(settings, diagnostics.finding, hooks=hooks), 0
    try:
        if all(simulation.global_size):
            launch = Launch(simulation.program, simulation.kernel, passed, *sizes)
            _launch(executor, launch, settings)
    except ClscopeError as error:
        diagnostics.failure(error.message, error.hint)
        status = 1

    buffers = [
        (argument, buffer.storage.view(0, buffer.size))
        for argument, buffer in zip(simulation.arguments, passed, strict=True)
        if isinstance(buffer, BufferArgument)
    ]
    capitals = prints_capitals()
    for argument, data in buffers:
        if "dump" in argument.switches:
            sys.stdout.writelines(dumps.argument_dump(argument, data, capitals))
    if invocation.dumps_memory:
        own = _program_memory(simulation.program, executor)
        sys.stdout.writelines(dumps.memory_dump([*own, *(data for _, data in buffers)]))
    return status
