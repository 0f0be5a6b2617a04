"""Turns the dump of one launch into a session."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from clscope.compiler.build import from_binary
from clscope.compiler.builtins.image_rules import SamplerBits
from clscope.compiler.builtins.pixels import PIXEL_SIZES
from clscope.compiler.signature import Parameter
from clscope.errors import ClscopeError
from clscope.executor.launch import ImageLayout
from clscope.files import write_atomically
from clscope.sessions.data import contents, encoding
from clscope.sessions.data.datatypes import Array, Bytes, DataType, ProgramTypes
from clscope.sessions.file import images, model
from clscope.sessions.file.model import (
    Configuration,
    Expected,
    Session,
    SessionLaunch,
    SessionPlace,
    SessionVariable,
)
from clscope.sessions.outputs import saving
from clscope.tools.capture import source
from clscope.tools.capture.observer import PROGRAM, DumpedArgument, DumpManifest

SESSION_FILE = "session.toml"

_MOST_INLINE_RANGES = 8


def convert(manifest: DumpManifest, dump: Path, folder: Path) -> tuple[Session, list[str]]:
    """Writes the source and data into `folder`. Returns the session, and caveats about it."""
    converter = _Converter(manifest, dump, folder)
    return converter.session(), converter.caveats


def _access(argument: DumpedArgument) -> str:
    if argument.readable and argument.writable:
        return "read-write"
    return "read-only" if argument.readable else "write-only"


def _image_keys(layout: ImageLayout, parameter: Parameter) -> dict[str, object]:
    sizes = {"layers": layout.array_size, "depth": layout.depth, "height": layout.height}
    extents = images.KINDS[parameter.type_name][1]
    return {
        "shape": tuple(sizes.get(name, layout.width) for name in extents),
        "channels": {code: n for n, (code, _) in images.ORDERS.items()}[layout.channel_order],
        "channel_type": {c: n for n, (c, _) in images.CHANNEL_TYPES.items()}[layout.channel_type],
    }


def _without_pitch(data: Bytes, layout: ImageLayout) -> Bytes:
    """An image's pixels, without the padding between its rows and slices."""
    row = layout.width * PIXEL_SIZES[layout.channel_order, layout.channel_type]
    shape = (layout.depth * layout.array_size, layout.height, row)
    strides = (layout.slice_pitch, layout.row_pitch, 1)
    return np.ndarray(shape, np.uint8, data, 0, strides).flatten()


class _Converter:
    def __init__(self, manifest: DumpManifest, dump: Path, folder: Path) -> None:
        self._manifest, self._dump, self._folder = manifest, dump, folder
        self._program = from_binary((dump / PROGRAM).read_bytes())
        self._types = ProgramTypes(self._program)
        self._parameters = self._program.kernels[manifest.kernel].parameters
        self._place = SessionPlace(SESSION_FILE)
        self._variables: dict[str, SessionVariable] = {}
        self._expected: list[Expected] = []
        self._names: dict[DumpedArgument, str] = {}
        self._parents: dict[int, str] = {}
        self.caveats: list[str] = []

    def session(self) -> Session:
        manifest = self._manifest
        arguments = {p.name: self._argument(index) for index, p in enumerate(self._parameters)}
        if not manifest.is_first_of_program and b"addrspace(1) global" in self._program.ir_bytes:
            self.caveats.append("its program-scope variables start afresh, not as they were left")
        launch = SessionLaunch(
            manifest.kernel,
            self._place,
            manifest.global_size,
            (manifest.local_size,),
            offset=manifest.global_offset,
            arguments=arguments,
        )
        copied = source.copy(self._program, self._folder)
        if not self._program.source:
            self.caveats.append("its program was linked from parts, so only clscope can run it")
        return Session(
            path=self._folder / SESSION_FILE,
            place=self._place,
            source=copied.source,
            variables=self._variables,
            configurations=(
                Configuration(manifest.kernel, self._place, (launch,), expected=(*self._expected,)),
            ),
            options=copied.options,
            defines=copied.defines or {},
        )

    def _argument(self, index: int) -> str | SessionVariable:
        argument, parameter = self._manifest.arguments[index], self._parameters[index]
        variable = SessionVariable(parameter.name, self._place)
        if argument.local_size is not None:
            return replace(variable, size=argument.local_size)
        if argument.value is not None:
            data = np.frombuffer(bytes.fromhex(argument.value), np.uint8)
            if parameter.kind == "sampler":
                bits = int(data[0])
                addressing = images.ADDRESSING[(bits & SamplerBits.ADDRESSING) // 2]
                filtering = images.FILTERS[bool(bits & SamplerBits.FILTER_LINEAR)]
                sampler = model.SamplerSettings(
                    bool(bits & SamplerBits.NORMALIZED), addressing, filtering
                )
                return replace(variable, sampler=sampler)
            self._require_no_pointers(data)
            type = self._types.of_parameter(self._manifest.kernel, index)
            return replace(variable, content=self._value(data, type))
        if argument.region is None and not argument.released:
            return replace(variable, content=model.Null())
        if argument in self._names and not argument.released:
            name = self._names[argument]
            if self._variables[name].type != parameter.element_type and not argument.image:
                self._variables[name] = replace(self._variables[name], reinterpret=True)
            return name
        self._names[argument] = parameter.name
        self._variables[parameter.name] = self._memory(variable, index)
        return parameter.name

    def _value(self, data: Bytes, type: DataType) -> model.Content:
        """A value as numbers; or as raw bytes if numbers would lose bits, such as a NaN's."""
        if type.size == len(data):
            value = encoding.decoded(data, type)
            again = encoding.element(value, type, self._place)
            views = ((type.view(data, field), type.view(again, field)) for field in type.fields)
            if all(old.tobytes() == new.tobytes() for old, new in views):
                return model.Fill(value)
        return model.LiteralBytes(data.tobytes())

    def _memory(self, variable: SessionVariable, index: int) -> SessionVariable:
        argument, parameter = self._manifest.arguments[index], self._parameters[index]
        variable = replace(variable, access=_access(argument), released=argument.released)
        size = argument.size - argument.pointer_offset
        if argument.image:
            variable = replace(variable, **_image_keys(argument.image, parameter))  # type: ignore[arg-type]
        else:
            type = self._types.of_parameter(self._manifest.kernel, index)
            name = parameter.element_type if type.name != "void" else None
            count, rest = divmod(size, type.size)
            variable = replace(variable, type=name, shape=() if rest or not count else (count,))
            variable = replace(variable, size=size if rest else None)
        needs_parent = parameter.type_name == "image1d_buffer_t"
        if argument.region is None:
            if needs_parent:
                raise ClscopeError(f"the image `{parameter.name}` was released before it")
            return variable
        sharers = {a for a in self._manifest.arguments if a.region == argument.region}
        whole = (self._dump / f"{argument.region}.before").stat().st_size
        is_part = len(sharers) > 1 or needs_parent or (size != whole and not argument.image)
        if argument.image and is_part and not needs_parent:
            raise ClscopeError(f"the image `{parameter.name}` shares memory with another argument")
        if is_part:
            offset = argument.offset + argument.pointer_offset
            parent = self._parent(argument.region, whole, parameter.name)
            if argument.image and offset:
                raise ClscopeError(f"the image `{parameter.name}` lies in a sub-buffer")
            variable = replace(variable, content=model.PartOf(parent, offset))
        else:
            variable = self._with_input(variable, argument)
        only_reads = "const" in parameter.qualifiers or parameter.space == "constant"
        is_aliased = self._manifest.arguments.count(argument) > 1
        may_change = is_aliased or not (only_reads or parameter.access == "read_only")
        if self._manifest.has_outputs and argument.writable and may_change:
            self._expect(variable.name, argument)
        return variable

    def _parent(self, region: int, size: int, child: str) -> str:
        """The variable for a whole region, which arguments that share it are parts of."""
        if region not in self._parents:
            name, taken = f"{child}_parent", {parameter.name for parameter in self._parameters}
            while name in taken:
                name += "_"
            is_svm = any(a.pointer_offset and a.region == region for a in self._manifest.arguments)
            parent = SessionVariable(name, self._place, size=size, svm=is_svm)
            self._variables[name] = self._with_input(
                parent, DumpedArgument(region=region, size=size)
            )
            self._parents[region] = name
        return self._parents[region]

    def _load(self, argument: DumpedArgument, moment: str) -> tuple[Bytes, Array]:
        """An argument's bytes, and a mask of the uninitialized ones, empty without a shadow."""

        def part(path: Path) -> Bytes:
            start = argument.offset + argument.pointer_offset
            data = np.fromfile(path, np.uint8)[start : argument.offset + argument.size]
            return _without_pitch(data, argument.image) if argument.image else data

        data = part(self._dump / f"{argument.region}.{moment}")
        shadow = self._dump / f"{argument.region}.{moment}.shadow"
        return data, part(shadow) == 0 if shadow.exists() else np.zeros(0, bool)

    def _with_input(self, variable: SessionVariable, argument: DumpedArgument) -> SessionVariable:
        data, uninitialized = self._load(argument, "before")
        if uninitialized.size and uninitialized.all():
            return replace(variable, content=model.Uninitialized())
        self._require_no_pointers(data)
        content = self._content(data, variable.name)
        return replace(
            variable, content=content, unset=self._ranges(uninitialized, f"{variable.name}.unset")
        )

    def _expect(self, name: str, argument: DumpedArgument) -> None:
        data, uninitialized = self._load(argument, "after")
        if data.size and not (uninitialized.size and uninitialized.all()):
            content = self._content(data, f"{name}.expected")
            ignored = self._ranges(uninitialized, f"{name}.ignored")
            self._expected.append(Expected(name, self._place, content, ignored=ignored))

    def _content(self, data: Bytes, stem: str) -> model.Content:
        if not data.any():
            return model.Fill(0)
        path = self._new_file(stem, ".bin")
        write_atomically(path, data.tobytes())
        return model.File(path)

    def _ranges(self, mask: Array, stem: str) -> model.ByteRanges:
        ranges = contents.ranges_of(mask)
        if len(ranges) <= _MOST_INLINE_RANGES:
            return tuple((start, end) for start, end in ranges.tolist())
        path = self._new_file(stem, ".npy")
        write_atomically(path, saving.npy(ranges))
        return path

    def _new_file(self, stem: str, suffix: str) -> Path:
        """An unused path. Case is ignored, since `a` and `A` are one file on some disks."""
        taken = {path.name.lower() for path in self._folder.iterdir()}
        stem = saving.file_name(stem)
        while (stem + suffix).lower() in taken:
            stem += "_"
        return self._folder / (stem + suffix)

    def _require_no_pointers(self, data: Bytes) -> None:
        if not self._manifest.allocations:
            return
        words = data[: len(data) // 8 * 8].copy().view(np.uint64)
        for address, size in self._manifest.allocations:
            if ((words >= address) & (words < address + size)).any():
                raise ClscopeError("its data holds SVM pointers, which no other process can follow")
