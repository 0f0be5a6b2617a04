"""Gives each parameter of a trial's kernels its argument, and each variable its memory."""

import math
from dataclasses import dataclass, replace

from clscope.compiler.signature import KernelSignature, Parameter
from clscope.errors import ClscopeError
from clscope.native import constants as cl
from clscope.sessions.data import datatypes
from clscope.sessions.data.contents import ContentsRequest
from clscope.sessions.data.datafiles import MAX_BYTES
from clscope.sessions.data.datatypes import DataType
from clscope.sessions.file import formulas, images, model
from clscope.sessions.file.model import Session, SessionLaunch, SessionPlace, SessionVariable
from clscope.sessions.file.tables import nearest
from clscope.sessions.host import job
from clscope.sessions.plan.building import SessionProgram, site_of
from clscope.sessions.plan.store import Store

_NOUNS = {
    "buffer": "a buffer",
    "local": "local memory",
    "value": "a value",
    "image": "an image",
    "sampler": "a sampler",
}
_SUB_BUFFER_ALIGNMENT = 128


@dataclass(frozen=True)
class BoundMemory:
    """A session's variable, bound to a buffer or image of one trial."""

    variable: SessionVariable
    type: DataType
    shape: tuple[int, ...]
    block: job.MemoryBlock
    image_format: tuple[str, str] | None = None
    is_output: bool = False
    """Whether a kernel's parameter allows it to be written."""


class Binder:
    """Binds the launches of one trial. It gathers their buffers and images in `memory`, and the
    arguments that are passed by value in `values`.
    """

    def __init__(self, session: Session, built: SessionProgram, store: Store) -> None:
        self._session, self._built, self._store = session, built, store
        self.memory: dict[str, BoundMemory] = {}
        self.values: dict[str, tuple[DataType, bytes]] = {}
        self._names: formulas.Names = {}

    def arguments(
        self, launch: SessionLaunch, kernel: KernelSignature, names: formulas.Names
    ) -> tuple[job.StepArgument, ...]:
        self._names = names
        parameters = [parameter.name for parameter in kernel.parameters]
        for name in launch.arguments:
            if name not in parameters:
                place = launch.place.at("arguments").at(name)
                raise place.error(
                    f"`{kernel.name}` has no such parameter", nearest(name, parameters)
                )
        return tuple(self._argument(launch, kernel, n) for n in range(len(parameters)))

    def _argument(
        self, launch: SessionLaunch, kernel: KernelSignature, index: int
    ) -> job.StepArgument:
        parameter = kernel.parameters[index]
        variable = self._variable_for(launch, kernel, parameter)
        role = f"`{parameter.name}` of `{kernel.name}` is {_NOUNS[parameter.kind]}"
        role += f" (`{parameter.type_name}`)"
        _require_suitable(variable, parameter, role)
        if parameter.kind == "sampler":
            sampler = variable.sampler or model.SamplerSettings()
            addressing = cl.ADDRESS_NONE + images.ADDRESSING.index(sampler.addressing)
            filtering = cl.FILTER_NEAREST + images.FILTERS.index(sampler.filter)
            return job.StepArgument(sampler=(sampler.normalized, addressing, filtering))
        if isinstance(variable.content, model.Null):
            return job.StepArgument()
        if parameter.kind == "image":
            return self._use(self._image(variable, parameter, role), parameter)
        declared = self._built.types.of_parameter(kernel.name, index)
        known = self._existing_binding(variable) if parameter.kind == "buffer" else None
        if known and known.image_format:
            raise variable.place.error(f"found an image, but {role}")
        type = known.type if known else self._type_of(variable, declared)
        if not (variable.reinterpret or _are_compatible(type, declared)):
            hint = f'write `type = "{declared.name}"`, or `reinterpret = true` if this is meant'
            raise variable.place.at("type").error(f"found `{type.name}`, but {role}", hint)
        if parameter.kind == "buffer":
            return self._use(known or self._allocate(variable, type), parameter)
        size = self._size_of(variable, type)[0]
        if parameter.kind == "local":
            if size is None:
                hint = 'add `count = "local_size"` for one for each work-item of a group'
                raise variable.place.error("it does not say how many elements it has", hint)
            return job.StepArgument(local_size=size)
        if size not in (None, parameter.size):
            raise variable.place.error(f"found {size} bytes, but {role} of {parameter.size}")
        request = ContentsRequest(variable.name, type, parameter.size, variable.place)
        data = self._store.load(self._store.content(variable.content, request)[0], parameter.size)
        self.values[variable.name] = (type, data.tobytes())
        return job.StepArgument(value=data.tobytes().hex())

    def _variable_for(
        self, launch: SessionLaunch, kernel: KernelSignature, parameter: Parameter
    ) -> SessionVariable:
        variables, name = self._session.variables, parameter.name
        given, place = launch.arguments.get(name), launch.place.at("arguments")
        if given is None and name not in variables:
            close = nearest(name, variables)
            hint = f"add `{name} = ...` to [{place.key}], or a variable of that name"
            raise place.error(
                f"nothing is given for `{parameter.type_name} {name}` of `{kernel.name}`",
                f"{hint}; for the variable, {close}" if close.startswith("did") else hint,
            )
        if isinstance(given, str) and given not in variables:
            is_name = given.isidentifier() and given not in self._names
            if parameter.kind != "value" or (is_name and given not in ("inf", "nan")):
                choices = [*variables, *(self._names if parameter.kind == "value" else ())]
                raise place.at(name).error(
                    f"there is no variable `{given}`", nearest(given, choices)
                )
            given = SessionVariable(name, place.at(name), model.Fill(given))
        variable = given if isinstance(given, SessionVariable) else variables[given or name]
        if isinstance(variable.content, model.Fill) and isinstance(variable.content.value, str):
            number = formulas.evaluate(variable.content.value, self._names, variable.place)
            return replace(variable, content=model.Fill(number))
        return variable

    def _existing_binding(self, variable: SessionVariable) -> BoundMemory | None:
        return next(
            (
                b
                for b in self.memory.values()
                if b.variable.place == variable.place and b.variable.name == variable.name
            ),
            None,
        )

    def _type_of(self, variable: SessionVariable, default: DataType) -> DataType:
        if variable.type is None:
            return default
        name = variable.type.rstrip("* ")
        if found := datatypes.builtin(name):
            return found
        named = self._built.types.named()
        if found := named.get(name) or named.get(f"struct {name}"):
            return found
        hint = nearest(name, dict.fromkeys([default.name, *named, *datatypes.SCALARS]))
        raise variable.place.at("type").error(f"there is no type `{name}`", hint)

    def _size_of(
        self, variable: SessionVariable, type: DataType
    ) -> tuple[int | None, tuple[int, ...]]:
        place = variable.place.at("count" if len(variable.shape) == 1 else "shape")
        shape = tuple(formulas.size(size, self._names, place) for size in variable.shape)
        size = math.prod(shape) * type.size if shape else None
        if variable.size is not None:
            size = formulas.size(variable.size, self._names, variable.place.at("size"))
        if size and size > MAX_BYTES:
            raise place.error(f"found {size} bytes, expected at most {MAX_BYTES >> 30} GiB")
        return size, shape

    def _allocate(
        self, variable: SessionVariable, type: DataType, image_format: tuple[str, str] | None = None
    ) -> BoundMemory:
        size, shape = self._size_of(variable, type)
        block = job.MemoryBlock("", 0, site_of(variable.place), access=variable.access)
        if isinstance(variable.content, model.PartOf):
            block = self._part(variable, variable.content, type, size, block, bool(image_format))
        else:
            request = ContentsRequest(variable.name, type, size, variable.place, image_format)
            file, size, found = self._store.content(variable.content, request)
            runs = self._store.runs(variable, size)
            block = replace(block, size=size, file=file, runs=runs, svm=variable.svm)
            shape = shape if len(shape) > 1 or (image_format and shape) else found
        name = variable.name
        while name in self.memory:  # Launches may each have an argument of one name.
            name += "'"
        block = replace(block, name=name, released=variable.released)
        shape = shape or (block.size // type.size,)
        self.memory[name] = BoundMemory(variable, type, shape, block, image_format)
        return self.memory[name]

    def _part(
        self,
        variable: SessionVariable,
        part: model.PartOf,
        type: DataType,
        size: int | None,
        block: job.MemoryBlock,
        is_image: bool,
    ) -> job.MemoryBlock:
        """Completes `block` as a part of its parent, which is allocated if it is not yet."""
        place, variables = variable.place, self._session.variables
        whole = variables.get(part.parent)
        if whole is None:
            raise place.at("parent").error(
                f"there is no variable `{part.parent}`", nearest(part.parent, variables)
            )
        if isinstance(whole.content, model.Null) or (
            isinstance(whole.content, model.PartOf) and (not is_image or whole is variable)
        ):
            raise place.at("parent").error(f"`{whole.name}` has no memory of its own")
        parent = (
            self._existing_binding(whole) or self._allocate(whole, self._type_of(whole, type))
        ).block
        size = size or parent.size - part.offset
        if part.offset + max(size, 0 if parent.svm else 1) > parent.size:
            raise place.error(
                f"it ends at byte {part.offset + max(size, 0)}, "
                f"but `{whole.name}` has {parent.size}"
            )
        if part.offset % _SUB_BUFFER_ALIGNMENT and not parent.svm:
            raise place.at("offset").error(
                f"found {part.offset}, expected a multiple of {_SUB_BUFFER_ALIGNMENT} bytes"
            )
        if is_image and part.offset:
            raise place.at("offset").error("an image starts where its parent does")
        access = parent.access if block.access == "read-write" else block.access
        return replace(
            block, size=size, parent=parent.name, offset=part.offset, svm=parent.svm, access=access
        )

    def _image(self, variable: SessionVariable, parameter: Parameter, role: str) -> BoundMemory:
        from clscope.compiler.builtins.pixels import PIXEL_SIZES

        kind, extents = images.KINDS[parameter.type_name]
        if known := self._existing_binding(variable):
            if not known.block.image or known.block.image.kind != kind:
                raise variable.place.error(f"it is another kind of argument elsewhere, but {role}")
            return known
        is_depth = "depth" in parameter.type_name
        order = variable.channels or ("depth" if is_depth else "RGBA")
        channel_type = variable.channel_type or ("float" if is_depth else "unorm-int8")
        (order_code, lanes), (code, scalar) = (
            images.ORDERS[order],
            images.CHANNEL_TYPES[channel_type],
        )
        if (order_code, code) not in PIXEL_SIZES:
            hint = 'for colours, use `channels = "RGBA"`'
            raise variable.place.error(f"OpenCL has no image of {order} and {channel_type}", hint)
        width = 1 if channel_type in images.PACKED else len(lanes)
        type = datatypes.builtin(scalar + (str(width) if width > 1 else ""))
        assert type
        if kind == cl.MEM_OBJECT_IMAGE1D_BUFFER and not isinstance(variable.content, model.PartOf):
            raise variable.place.error(f"`parent` is missing: {role}, which lies in a buffer")
        shape_error = variable.place.error(f"expected {', '.join(extents[::-1])}, since {role}")
        if len(variable.shape) != len(extents) and (
            variable.shape or not isinstance(variable.content, model.File | model.GivenArray)
        ):
            raise shape_error
        bound = self._allocate(variable, type, (order, channel_type))
        if len(bound.shape) != len(extents):
            raise shape_error
        image = job.ImageDescription(kind, order_code, code, type.size, bound.shape[::-1])
        return replace(bound, block=replace(bound.block, image=image))

    def _use(self, bound: BoundMemory, parameter: Parameter) -> job.StepArgument:
        only_reads = "const" in parameter.qualifiers or parameter.space == "constant"
        if not (only_reads or parameter.access == "read_only" or bound.block.access == "read-only"):
            bound = replace(bound, is_output=True)
        self.memory[bound.block.name] = bound
        return job.StepArgument(block=bound.block.name)


def _are_compatible(given: DataType, declared: DataType) -> bool:
    """Lanes and signs may differ: hosts often fill a `float4*` with floats."""
    if declared is datatypes.VOID or given == declared:
        return True
    if given.scalar is None or declared.scalar is None:
        return given.members == declared.members != ()
    return (given.scalar.itemsize, given.scalar.kind == "f") == (
        declared.scalar.itemsize,
        declared.scalar.kind == "f",
    )


def _require_suitable(variable: SessionVariable, parameter: Parameter, role: str) -> None:
    """Raises if the variable has keys that do not suit the parameter, which `role` describes."""
    content, kind = variable.content, parameter.kind

    def mismatch(
        found: str, hint: str | None = None, place: SessionPlace = variable.place
    ) -> ClscopeError:
        return place.error(f"found {found}, but {role}", hint)

    if variable.sampler and kind != "sampler":
        raise mismatch("a sampler")
    if (variable.channels or variable.channel_type) and kind != "image":
        raise mismatch("an image")
    if isinstance(content, model.Null) and kind != "buffer":
        raise mismatch("`null`")
    if kind == "sampler" and (content or variable.shape or variable.size):
        raise mismatch("data", "a sampler has `addressing`, `filter` and `normalized`")
    if kind == "local" and content and not isinstance(content, model.Uninitialized):
        raise mismatch("content", "local memory cannot be filled by the host: give just `count`")
    if kind == "value" and (
        content is None or isinstance(content, model.Uninitialized | model.PartOf)
    ):
        if variable.shape or variable.size or content:
            raise mismatch("a buffer", f"give a number, as in `{parameter.name} = 1`")
        raise variable.place.error(f"`value` is missing: {role}")
    is_number = isinstance(content, model.Fill) and isinstance(content.value, int | float)
    if kind == "buffer" and is_number and not variable.shape and variable.size is None:
        raise mismatch("one number", "write it as `{ count = 1024, fill = 1 }`")
    if kind == "image" and variable.type:
        raise mismatch("`type`", "an image has `channels` and `channel-type`")
    if kind not in ("buffer", "image") and (
        variable.access != "read-write" or variable.unset or variable.released or variable.svm
    ):
        raise mismatch("keys that only a buffer has")
