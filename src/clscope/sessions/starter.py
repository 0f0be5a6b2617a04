"""Writes a first session for a kernel, guessing from its signature and its text."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clscope.compiler.frontend import options as build_options
from clscope.compiler.frontend.options import quoted
from clscope.compiler.signature import KernelSignature, Parameter
from clscope.errors import ClscopeError
from clscope.files import read_source
from clscope.sessions import formats
from clscope.sessions.data import encoding
from clscope.sessions.data.datatypes import DataType
from clscope.sessions.file import formulas, images, model, writer
from clscope.sessions.file.model import (
    Configuration,
    Session,
    SessionLaunch,
    SessionPlace,
    SessionVariable,
)
from clscope.sessions.file.tables import nearest
from clscope.sessions.plan import building
from clscope.sessions.plan.building import SessionProgram
from clscope.settings import Settings

_GLOBAL_SIZES = {1: (65536,), 2: (256, 256), 3: (32, 32, 32)}
_QUADRATIC_SIZE = (1024,)
"""For a kernel whose every work-item loops over all elements."""
_LARGEST_TILE = 256
_LOCAL_SIZES = {1: (32,), 2: (8, 8), 3: (4, 4, 4)}
_COUNT_NAME = re.compile(r"(?i)(num|n|total).*|.*(count|size|len|length|elements|items|total)")
_EXTENT_NAME = re.compile(
    r"(?i)[nmkwh]|n[xyz]|ld[abc]|dim.*|.*(width|height|depth|rows|cols|columns|pitch)[a-z_]?"
)
_OFFSET_NAME = re.compile(r"(?i).*(offset|off[a-z]?|start|begin|first|base)")
_HEADER = """\
`clscope run` runs this session, `clscope check` and `clscope debug` look for faults in it, and
`clscope analyze` times it. Sizes and values are guesses from the kernel's text.

A buffer's content is one of these, or else zeros. Paths start from this file's folder.
  fill = 1.5          range = { start = 0, step = 1 }      random = { low = 0, high = 1 }
  values = [1, 2]     file = "x.csv" (or .npy, .bin, .png)     uninitialized = true"""


@dataclass(frozen=True)
class StarterSession:
    path: Path
    text: str
    notes: tuple[str, ...] = ()


def start(
    file: Path,
    folder: Path | None,
    kernels: Sequence[str] = (),
    name: str | None = None,
    options: str = "",
    global_size: tuple[int, ...] = (),
    local_size: tuple[int, ...] = (),
) -> StarterSession:
    """The session goes in `folder`, or beside the file. `name` is the configuration's."""
    path, notes = (folder or file.parent) / f"{file.stem}.toml", []
    if file.suffix.lower() == formats.CODE_BUILDER_SUFFIX:
        source = _beside_code_builder_session(file)
        notes.append(
            f"the format of Code Builder's {file.name} is unpublished, so its variables and "
            f"configurations are not read; starting from {source}"
        )
        file = source
    elif file.suffix.lower() == ".toml":
        raise ClscopeError(f"{file} is a session already", "name the kernel's source file")
    elif formats.is_session(file):
        session = formats.load(file, options)
        moved = _moved_options(session.options, session.path.parent, path.parent)
        moved = f"{moved} {_moved_options(options, Path(), path.parent)}".strip()
        session = replace(session, path=path, options=moved)
        return StarterSession(path, writer.render(session, [f"Converted from {file.name}."]))

    place = SessionPlace(str(file))
    read_source(file)
    built, options = _build(file, options)
    known = built.program.kernels
    if not known:
        raise ClscopeError(f"{file} has no kernel", "a kernel is a function marked __kernel")
    for kernel in kernels:
        if kernel not in known:
            raise ClscopeError(f"{file} has no kernel `{kernel}`", nearest(kernel, known))
    chosen = list(dict.fromkeys(kernels or known))
    if name and len(chosen) > 1:
        raise ClscopeError(f"-c names one configuration, and there are {len(chosen)}", "add -k")
    guesser = _Guesser(built, place, global_size, local_size)
    session = Session(
        path=path,
        place=place,
        source=file,
        configurations=tuple(guesser.configuration(known[each], name or each) for each in chosen),
        variables=guesser.variables,
        options=_moved_options(options, Path(), path.parent),
    )
    return StarterSession(path, writer.render(session, [_HEADER], guesser.comments), tuple(notes))


def _build(file: Path, options: str) -> tuple[SessionProgram, str]:
    """Builds the file, as OpenCL C 2.0 if need be. Also returns the options that worked."""
    session = Session(Path(file.name), SessionPlace(""), file, {}, ())
    later = () if "-cl-std=" in options else (f"{options} -cl-std=CL2.0",)
    errors = []
    for text in (options, *later):
        try:
            return building.build(session, text, {}, Settings(), lambda data: ""), text
        except ClscopeError as error:
            errors.append(error)
    hint = errors[0].hint or "if it needs macros or folders, add --build-options '-D N=8 -I DIR'"
    raise ClscopeError(errors[0].message.partition(": ")[2], hint)


def _beside_code_builder_session(file: Path) -> Path:
    if not file.exists():
        raise ClscopeError(f"cannot read {file}: No such file or directory")
    for other in sorted((file if file.is_dir() else file.parent).iterdir()):
        if other.name.lower() == "program.cl":
            return other
    raise ClscopeError(
        f"the format of Code Builder's {file.name} is unpublished, and no program.cl is beside it",
        "name the kernel's source file instead",
    )


def _moved_options(text: str, old: Path, new: Path) -> str:
    """Rewrites the -I folders that are relative to `old` as relative to `new`."""
    words = build_options.split(text)
    for index, word in enumerate(words):
        prefix = "-I" if word.startswith("-I") and word != "-I" else ""
        folder = word[len(prefix) :]
        is_folder = prefix or words[index - 1 : index] == ["-I"]
        if is_folder and not os.path.isabs(folder):
            words[index] = prefix + os.path.relpath(old / folder, new)
    return " ".join(map(quoted, words))


class _Guesser:
    def __init__(
        self,
        built: SessionProgram,
        place: SessionPlace,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...],
    ) -> None:
        self._built, self._place = built, place
        self._global_size, self._local_size = global_size, local_size
        self.variables: dict[str, SessionVariable] = {}
        self.comments: dict[str, str] = {}
        self._declarations: dict[str, str] = {}

    def configuration(self, kernel: KernelSignature, name: str) -> Configuration:
        self._text = self._text_of(kernel)
        axes = re.findall(r"get_(?:global_id|group_id|local_id)\s*\(\s*([012])", self._text)
        required = kernel.required_local_size or ()
        dimensions = max(
            [
                1,
                *(int(axis) + 1 for axis in axes),
                *(n + 1 for n, s in enumerate(required) if s > 1),
            ]
        )
        size = self._global_size or _GLOBAL_SIZES[len(self._local_size) or dimensions]
        bounds = re.findall(r"\bfor\s*\([^;]*=\s*0\s*;[^;<]*<\s*(\w+)\s*;", self._text)
        totals = [p.name for p in kernel.parameters if _COUNT_NAME.fullmatch(p.name)]
        if size == _GLOBAL_SIZES[1] and not self._global_size and set(bounds) & set(totals):
            size = _QUADRATIC_SIZE
        local = self._local_size or required[: len(size)] or self._tile(kernel, len(size))
        local = local or tuple(map(math.gcd, size, _LOCAL_SIZES[len(size)]))
        if not self._global_size:
            size = tuple(-(-a // b) * b for a, b in zip(size, local, strict=True))
        self._size = size
        arguments = {
            parameter.name: self._argument(kernel, index)
            for index, parameter in enumerate(kernel.parameters)
        }
        self._add_comments(name, kernel, arguments)
        launch = SessionLaunch(kernel.name, self._place, size, (local,), arguments=arguments)
        return Configuration(name, self._place, (launch,))

    def _tile(self, kernel: KernelSignature, dimensions: int) -> tuple[int, ...]:
        """The extents of the kernel's first local array, if they could be a local size."""
        found = re.search(r"\b_*local\s[\w\s]+((?:\[[^\]\n]+\])+)", self._text)
        extents = re.findall(r"\[([^\]]+)", found[1])[::-1] if found else []
        source = self._built.program.sources.get(kernel.file, "")
        macros = dict(re.findall(r"#\s*define\s+(\w+)[ \t]+([^\n/]+)", source))
        try:
            sizes = [
                formulas.size(each, macros | self._built.macros, self._place) for each in extents
            ]
        except ClscopeError:
            return ()
        # Rounded down to a power of two, to leave out a halo or padding.
        tile = tuple(1 << size.bit_length() - 1 for size in sizes)
        return tile if len(tile) == dimensions and math.prod(tile) <= _LARGEST_TILE else ()

    def _text_of(self, kernel: KernelSignature) -> str:
        """A kernel's source, from its first line to the next kernel's, without comments."""
        program = self._built.program
        later = [k.line for k in program.kernels.values() if k.file == kernel.file]
        end = min((line - 1 for line in later if line > kernel.line), default=None)
        lines = program.sources.get(kernel.file, "").split("\n")[max(kernel.line - 1, 0) : end]
        return re.sub(r"//[^\n]*|/\*.*?(\*/|\Z)", "", "\n".join(lines), flags=re.S)

    def _add_comments(
        self, name: str, kernel: KernelSignature, arguments: dict[str, str | SessionVariable]
    ) -> None:
        """Explains the keys of the first configuration only."""
        key = f"configurations.{name}"
        if any(each.startswith("configurations.") for each in self.comments):
            return
        self.comments[f"{key}.local"] = (
            'One size, a list of sizes to try, or "auto" to have `clscope analyze` find the best.'
        )
        self.comments[f"{key}.iterations"] = (
            "How often `clscope analyze` times it. To try macros: defines = { TILE = [8, 16] }"
        )
        outputs = (p for p in kernel.parameters if p.kind == "buffer" and self._is_written(p))
        if output := next(outputs, None):
            self.comments[f"{key}."] = (
                "What a buffer should hold afterwards:\n"
                f"[{key}.expected.{arguments[output.name]}]\n"
                'file = "expected.csv"\nrtol = 1e-5\natol = 1e-6'
            )

    def _argument(self, kernel: KernelSignature, index: int) -> str | SessionVariable:
        parameter = kernel.parameters[index]
        variable = SessionVariable(parameter.name, self._place)
        declaration = _declaration(parameter)
        if parameter.kind == "sampler":
            variable = replace(variable, sampler=model.SamplerSettings())
        elif parameter.kind == "image":
            variable = self._image(variable, parameter)
        elif parameter.kind == "local":
            variable = replace(variable, shape=("local_size",))
        elif parameter.kind == "buffer":
            variable = replace(variable, shape=("global_size",), content=self._content(parameter))
        else:
            type = self._built.types.of_parameter(kernel.name, index)
            value = self._value(parameter.name, type)
            variable = replace(variable, content=model.Fill(value))
            if type.dtype is not None:
                return value if isinstance(value, str) else variable
        name = parameter.name
        if self.variables.get(name, variable) != variable or (
            self._declarations.get(name, declaration) != declaration
        ):
            name = f"{kernel.name}_{name}"
        self.variables[name] = replace(variable, name=name)
        self._declarations[name] = self.comments[f"variables.{name}"] = declaration
        return name

    def _is_written(self, parameter: Parameter) -> bool:
        name = re.escape(parameter.name)
        pattern = (
            rf"\b{name}\s*\[[^;]*?\][\w.]*\s*([-+*/|&^]?=[^=]|\+\+)|\*\s*{name}\s*[-+]?=[^=]"
            rf"|\batom\w+\s*\(\s*&?\s*{name}\b|\bvstore\w+\s*\([^;]*\b{name}\s*\)"
        )
        return "const" not in parameter.qualifiers and bool(re.search(pattern, self._text))

    def _content(self, parameter: Parameter) -> model.Content:
        uses = len(re.findall(rf"\b{re.escape(parameter.name)}\b", self._text)) - 1
        return model.Fill(0) if uses == 1 and self._is_written(parameter) else model.Random()

    def _value(self, name: str, type: DataType, inner: bool = False) -> object:
        """Guesses an argument from its name and type. `inner` is for a lane or a member."""
        if type.item:
            return [self._value("", type.item, True)] * type.length if type.length <= 16 else 1
        if type.members:
            starts: dict[int, tuple[str, DataType]] = {}
            for key, (offset, member) in encoding.members_of(type).items():
                starts.setdefault(offset, (key, member))  # One member of a union is enough.
            return {key: self._value(key, member, True) for key, member in starts.values()}
        if type.dtype is None or type.dtype.kind == "f":
            return 1.0
        if type.size >= 4 and len(self._size) > 1 and _EXTENT_NAME.fullmatch(name):
            return min(self._size)
        if type.size >= 4 and _COUNT_NAME.fullmatch(name) and not re.search("(?i)iter|step", name):
            if len(self._size) > 1:
                return min(self._size)
            return self._size[0] if inner else "global_size"
        return 0 if _OFFSET_NAME.fullmatch(name) else 1

    def _image(self, variable: SessionVariable, parameter: Parameter) -> SessionVariable:
        extents = images.KINDS[parameter.type_name][1]
        used = re.search(rf"_image(f|i|ui)\s*\(\s*{re.escape(parameter.name)}\b", self._text)
        channel_type = {"i": "signed-int8", "ui": "unsigned-int8"}.get(used[1] if used else "")
        is_depth = "depth" in parameter.type_name
        shape = tuple(min(size, 2048) for size in (*self._size, 1, 1))[: len(extents)][::-1]
        content: model.Content | None = model.Random() if parameter.access != "write_only" else None
        if parameter.type_name == "image1d_buffer_t":
            pixels = SessionVariable(f"{variable.name}_pixels", self._place, content, shape=shape)
            self.variables[pixels.name], content = pixels, model.PartOf(pixels.name)
        return replace(
            variable,
            content=content,
            shape=shape,
            channels="depth" if is_depth else "RGBA",
            channel_type="float" if is_depth else channel_type or "unorm-int8",
        )


def _declaration(parameter: Parameter) -> str:
    space = f"__{parameter.space}" if parameter.kind in ("buffer", "local") else ""
    access = parameter.access if parameter.kind == "image" else ""
    const = "const" if "const" in parameter.qualifiers and parameter.space != "constant" else ""
    return " ".join(filter(None, (space, access, const, parameter.type_name, parameter.name)))
