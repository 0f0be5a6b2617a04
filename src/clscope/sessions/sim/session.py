"""A `.sim` file as a kernel session."""

import os
from dataclasses import replace
from pathlib import Path

from clscope.compiler import build as compiler
from clscope.compiler.frontend.options import quoted
from clscope.errors import ClscopeError
from clscope.sessions.file import model
from clscope.sessions.file.model import Number
from clscope.sessions.sim import simfile
from clscope.sessions.sim.arguments import SimArgument
from clscope.sessions.sim.errors import SimError
from clscope.sessions.sim.scalars import Scalar
from clscope.settings import Settings

_ACCESS = {"ro": "read-only", "wo": "write-only"}


def _shortest_decimal(type: Scalar, value: Number) -> Number:
    """For a `float`, a short decimal that rounds to it: 0.1, and not 0.10000000149."""
    shorter = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next(s for s in shorter if type.rounded(s) == value) if type.name == "float" else value


def _content(argument: SimArgument) -> model.Content | None:
    type, parameter = argument.type, argument.parameter
    if parameter.kind == "local":
        return None
    if "null" in argument.switches:
        return model.Null()
    if "noinit" in argument.switches:
        return model.Uninitialized()
    if parameter.kind == "value" and parameter.size % type.size:
        return model.LiteralBytes(argument.data())
    if parameter.kind == "buffer" and argument.fill is not None:
        return model.Fill(_shortest_decimal(type, argument.fill))
    if parameter.kind == "buffer" and argument.range:
        start, step = argument.range
        ends = (start, start + step * (argument.size // type.size - 1))
        # A session multiplies where a .sim file adds, which is the same only without rounding.
        if step == int(step) and start == int(start) and max(map(abs, ends)) < 1 << 24:
            ranged = model.Range(int(start), int(step))
            if type.is_real or all(type.wrapped(int(end)) == end for end in ends):
                return ranged
    values = tuple(_shortest_decimal(type, value) for value in type.unpack(argument.data()))
    return (
        model.LiteralValues(values)
        if values[1:] or parameter.kind == "buffer"
        else model.Fill(*values)
    )


def _variable(argument: SimArgument, file: str) -> model.SessionVariable:
    parameter, type = argument.parameter, argument.type
    place, content = model.SessionPlace(file, argument.line), _content(argument)
    if parameter.kind == "sampler":
        raise place.error(f"`{parameter.name}` is a sampler, which a .sim file cannot describe")
    variable = model.SessionVariable(parameter.name, place, content)
    if isinstance(content, model.Null | model.LiteralBytes):
        return variable
    if parameter.element_type != type.name:
        variable = replace(variable, type=type.name, reinterpret=True)
    if parameter.kind == "value":
        return variable
    if not argument.size:
        raise place.error(f"`{parameter.name}` has the size 0, which OpenCL does not allow")
    access = next((_ACCESS[name] for name in argument.switches & _ACCESS.keys()), "read-write")
    return replace(variable, shape=(argument.size // type.size,), access=access)


def from_simulation(path: Path, simulation: simfile.Simulation, options: str) -> model.Session:
    file, name = os.fspath(path), simulation.kernel.name
    place = model.SessionPlace(file, simulation.kernel_line)
    launch = model.SessionLaunch(name, place, simulation.global_size, (simulation.local_size,))
    return model.Session(
        path,
        model.SessionPlace(file),
        simulation.source,
        {a.parameter.name: _variable(a, file) for a in simulation.arguments},
        (model.Configuration(name, place, (launch,)),),
        options,
    )


def _includes(path: Path, simulation: simfile.Simulation) -> list[str]:
    """The -I options for the session, made relative to its folder and not the current directory."""
    program, beside = simulation.program, os.path.abspath(simulation.source.parent)
    folders = program.options.include_paths if len(program.sources) > 1 else ()
    relative = (os.path.relpath(folder, path.parent) for folder in folders if folder != beside)
    return [f"-I {quoted(folder)}" for folder in relative]


def read(path: Path, added_options: str = "") -> model.Session:
    """Its own build options are OCLGRIND_BUILD_OPTIONS, since the file has no place for them."""
    options = os.environ.get("OCLGRIND_BUILD_OPTIONS", "")
    settings = Settings(build_options=added_options)

    def build(source: bytes, file: Path) -> compiler.Program:
        try:
            return compiler.build(source, options, Path.cwd(), settings, path=file)
        except compiler.BuildError as error:
            hint = "give any options that it needs with --build-options or OCLGRIND_BUILD_OPTIONS"
            raise ClscopeError(f"{file} does not build\n{error.log.rstrip()}", hint) from None

    try:
        simulation = simfile.load(path, build)
    except SimError as error:
        raise ClscopeError(f"{path}: {error.message}") from None
    if simulation.warning:
        raise ClscopeError(f"{path}: {simulation.warning}")
    return from_simulation(
        path, simulation, " ".join([options, *_includes(path, simulation)]).strip()
    )
