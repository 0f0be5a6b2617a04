"""Runs a kernel on numpy arrays, for the Python API."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from clscope.compiler.signature import Parameter
from clscope.errors import ClscopeError
from clscope.files import StrPath
from clscope.launcher.checking import Check
from clscope.results.run import Results
from clscope.sessions import running
from clscope.sessions.data import datatypes
from clscope.sessions.data.datatypes import Array, Bytes
from clscope.sessions.file import images, model
from clscope.sessions.file.model import (
    Configuration,
    Session,
    SessionLaunch,
    SessionPlace,
    SessionVariable,
)
from clscope.sessions.file.tables import nearest
from clscope.sessions.outputs import saving
from clscope.sessions.plan import building, planning
from clscope.sessions.plan.binding import BoundMemory
from clscope.sessions.plan.shapes import Extents

_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_CHANNEL_TYPES = {
    datatypes.SCALARS[scalar]: name
    for name, (_, scalar) in reversed(images.CHANNEL_TYPES.items())
    if name not in images.PACKED
}


@dataclass(frozen=True)
class KernelCall:
    source: StrPath
    kernel: str | None
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    offset: tuple[int, ...]
    arguments: Sequence[object] | Mapping[str, object]
    options: str
    place: SessionPlace


def sizes_of(global_size: Any, local_size: Any, offset: Any) -> tuple[Extents, Extents, Extents]:
    given = {"global_size": global_size, "local_size": local_size, "global_offset": offset}
    sizes = {}
    for name, value in given.items():
        array = np.atleast_1d([] if value is None and name != "global_size" else value)
        sizes[name] = tuple(array.tolist())
        if array.size or name == "global_size":
            if array.dtype.kind not in "iu" or array.ndim != 1 or not 1 <= array.size <= 3:
                raise ClscopeError(f"`{name}` is {value!r:.60}; expected one to three integers")
            if array.size != len(sizes["global_size"]):
                raise ClscopeError(f"`{name}` must have as many dimensions as `global_size`")
    return sizes["global_size"], sizes["local_size"], sizes["global_offset"]


def run(call: KernelCall, check: Check, screen: TextIO | None) -> tuple[Results, dict[str, Array]]:
    """What was found, and a new array for each that was given, by its parameter."""
    session = _session(call)
    kernels = building.build(
        session, call.options, {}, check.settings, lambda _: ""
    ).program.kernels
    name = call.kernel or (next(iter(kernels)) if len(kernels) == 1 else "")
    if name not in kernels:
        problem = f"there is no kernel `{name}`" if name else "`kernel` must name one kernel"
        raise ClscopeError(problem, nearest(name, kernels))
    parameters = {parameter.name: parameter for parameter in kernels[name].parameters}
    given = call.arguments
    if not isinstance(given, Mapping):
        if len(given) != len(parameters):
            listed = ", ".join(parameters)
            raise ClscopeError(
                f"`{name}` takes {len(parameters)} arguments ({listed}), not {len(given)}"
            )
        given = dict(zip(parameters, given, strict=True))
    for key in given:
        if key not in parameters:
            raise ClscopeError(f"`{name}` has no parameter `{key}`", nearest(key, parameters))
    if absent := [key for key in parameters if key not in given]:
        raise ClscopeError(f"nothing is given for `{absent[0]}` of `{name}`")
    names = _aliases(given, parameters)
    variables = {
        key: _variable(given[key], parameters[key], call.place.at(key))
        for key in dict.fromkeys(names.values())
    }
    sizes = (call.local_size,) if call.local_size else ()
    launch = SessionLaunch(name, call.place, call.global_size, sizes, False, call.offset, {**names})
    configurations = (Configuration(name, call.place, (launch,)),)
    session = replace(session, variables=variables, configurations=configurations)
    with planning.planned(session, settings=check.settings) as plan:
        ran, trial = running.run_checked(plan, check, screen=screen), plan.trials[0]
        outputs = ran.outputs(trial)
        if not (outputs or ran.results.errors) and ran.endings and (error := ran.endings[0].error):
            # The host saw only the effect of a failure. The device may know its cause.
            if problems := ran.results.problems:
                raise ClscopeError(problems[0].message, problems[0].hint)
            raise ClscopeError(next((each.message for each in ran.results.findings), error))
        arrays = {
            key: _like(given[key], trial.memory[variable], outputs[variable])
            for key, variable in names.items()
            if variable in outputs
        }
    return ran.results, arrays


def _session(call: KernelCall) -> Session:
    is_text = isinstance(call.source, str) and re.search(r"[\n{]", call.source)
    source = Path("kernel-source.cl" if is_text else call.source)
    text = str(call.source) if is_text else None
    return Session(Path("session"), call.place, source, {}, (), call.options, text=text)


def _aliases(given: Mapping[str, object], parameters: dict[str, Parameter]) -> dict[str, str]:
    """One array that is passed twice is one buffer."""
    names: dict[str, str] = {}
    arrays: dict[str, Array] = {}
    for key, value in given.items():
        names[key] = key
        if not isinstance(value, np.ndarray) or parameters[key].kind not in ("buffer", "image"):
            continue
        for other, array in arrays.items():
            if array.__array_interface__ == value.__array_interface__:
                names[key] = other
            elif np.shares_memory(array, value):
                hint = "pass the same array for both, or a copy"
                raise ClscopeError(f"the arrays for `{other}` and `{key}` partly overlap", hint)
        if names[key] == key:
            arrays[key] = value
    return names


def _variable(value: Any, parameter: Parameter, place: SessionPlace) -> SessionVariable:
    variable = SessionVariable(parameter.name, place)
    if parameter.kind == "local":
        if not isinstance(value, int | np.integer):
            raise place.error(f"found {type(value).__name__}, expected its number of elements")
        return replace(variable, shape=(int(value),))
    if parameter.kind == "sampler":
        from clscope.sessions.file import variable_reader

        settings = {"filter": "nearest", **(value if isinstance(value, Mapping) else {})}
        if not (value is None or isinstance(value, Mapping)):
            raise place.error("expected None, or a dict of addressing, filter and normalized")
        return variable_reader.variable(parameter.name, settings, place, Path())
    if parameter.kind == "value":
        if isinstance(value, np.ndarray | np.generic):
            return replace(variable, content=model.GivenArray(np.atleast_1d(value)))
        return replace(variable, content=model.Fill(list(value) if type(value) is tuple else value))
    if value is None:
        return replace(variable, content=model.Null())
    if not isinstance(value, np.ndarray):
        raise place.error(f"found {type(value).__name__}, expected a numpy array")
    variable = replace(variable, content=model.GivenArray(np.ma.filled(value, 0)))
    if parameter.kind == "image":
        return _image(variable, value, parameter)
    declared = datatypes.builtin(parameter.element_type)
    dtype = value.dtype.newbyteorder("<")
    if dtype.kind == "c":
        dtype = np.dtype(f"<f{dtype.itemsize // 2}")
    if (
        declared
        and not dtype.names
        and declared.scalar != (np.uint8 if dtype.kind == "b" else dtype)
    ):
        hint = f"convert it with .astype(np.{declared.scalar})"
        raise place.error(
            f"found an array of {value.dtype}, but it is a `{parameter.type_name}`", hint
        )
    if parameter.element_type == "void":
        variable = replace(variable, content=model.LiteralBytes(np.ma.filled(value, 0).tobytes()))
    if np.ma.is_masked(value):
        variable = replace(variable, unset=_masked_bytes(value, declared, place))
    return variable


def _masked_bytes(
    value: Any, declared: datatypes.DataType | None, place: SessionPlace
) -> model.ByteRanges:
    from clscope.sessions.data.contents import ranges_of

    if value.dtype.names or (declared and declared.length == 3 and value.shape[-1] != 4):
        raise place.error("a masked array must have the very layout of the buffer, with no padding")
    ranges = ranges_of(np.ma.getmaskarray(value).reshape(-1)) * value.itemsize
    return tuple((start, end) for start, end in ranges.tolist())


def _image(variable: SessionVariable, value: Array, parameter: Parameter) -> SessionVariable:
    extents = images.KINDS[parameter.type_name][1]
    channels = value.shape[-1] if value.ndim == len(extents) + 1 else 1
    if value.ndim - len(extents) not in (0, 1) or channels not in _ORDERS:
        expected = f"({', '.join(extents)}), and perhaps 1, 2 or 4 channels"
        raise variable.place.error(f"found the shape {value.shape}, expected {expected}")
    if value.dtype not in _CHANNEL_TYPES:
        raise variable.place.error(f"no image has channels of {value.dtype}")
    order = "depth" if "depth" in parameter.type_name else _ORDERS[channels]
    shape = value.shape[: len(extents)]
    return replace(variable, shape=shape, channels=order, channel_type=_CHANNEL_TYPES[value.dtype])


def _like(given: Any, bound: BoundMemory, data: Bytes) -> Array:
    """The buffer's content, in the type and shape of the array that filled it."""
    result = np.array(np.ma.getdata(given), order="C")
    if given.dtype.names:
        values = saving.as_array(bound, data)
        for lane, name in enumerate(given.dtype.names):
            if not values.dtype.names and lane < values.shape[-1]:
                result[name] = values[..., lane].reshape(result.shape)
            elif name in (values.dtype.names or ()):
                _assign(result[name], values[name])
    elif result.nbytes == len(data) and bound.type.scalar is not None:
        result[...] = data.view(given.dtype.newbyteorder("<")).reshape(result.shape)
    else:
        columns = [bound.type.view(data, field) for field in bound.type.fields]
        result[...] = np.hstack(columns).reshape(result.shape)
    return result


def _assign(target: Array, values: Array) -> None:
    """A `float3` member has a fourth lane, which the array may lack."""
    for lane, name in enumerate(target.dtype.names or ()):
        if not values.dtype.names:
            target[name] = values[..., lane]
        elif name in values.dtype.names:
            _assign(target[name], values[name])
    if not target.dtype.names:
        target[...] = values if values.shape == target.shape else values[..., : target.shape[-1]]
