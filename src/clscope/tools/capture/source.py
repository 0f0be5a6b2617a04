"""Copies a captured program's source and headers, so that it builds anywhere as it did here."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from clscope.charsets import decode_text
from clscope.compiler.build import Program, to_binary
from clscope.compiler.frontend.options import quoted
from clscope.compiler.sources import files as sources
from clscope.compiler.sources import line_directives
from clscope.compiler.sources.matching import LineOrigin
from clscope.files import is_spirv, write_atomically
from clscope.sessions.file import model
from clscope.sessions.outputs.saving import make_folder
from clscope.sessions.plan.building import BINARY_SUFFIX

_INCLUDE = re.compile(rb'(#\s*include\s*["<])([^">\n]+)')
_QUOTED = re.compile(r'"([^"\n]+\.\w+)"')


@dataclass(frozen=True)
class CopiedSource:
    source: Path
    options: str = ""
    defines: model.Defines | None = None


def copy(program: Program, folder: Path) -> CopiedSource:
    """Mirrors the program's files under `folder`, with absolute includes made relative.

    A program that was linked from parts has no single source, so its binary is saved instead.
    """
    if not program.source:
        path = folder / f"linked{BINARY_SUFFIX}"
        write_atomically(path, to_binary(program))
        return CopiedSource(path)
    if is_spirv(program.source):
        write_atomically(path := folder / "module.spv", program.source)
        return CopiedSource(path, " ".join(f for f in _flags(program) if "-cl-std=" not in f))
    real = [name for name in program.sources if os.path.isabs(name)]
    located = sources.locate(program.source, real, host=tuple)
    texts = {name: program.sources[name].encode(errors="replace") for name in real}
    named = [name for text in (located.text, *texts.values()) for _, name in _INCLUDE.findall(text)]
    includes = [*map(os.fsdecode, named), *program.options.forced_includes]
    macro_texts = (*program.options.macros, *program.sources.values())
    includes += [name for text in macro_texts for name in _QUOTED.findall(text)]
    searched = _searched_folders(real, includes, program.options.include_paths)
    root = os.path.commonpath([*map(os.path.dirname, real), *searched] or ["/"])

    def mirrored(path: str) -> Path:
        return folder / "source" / os.path.relpath(path, root)

    def write(path: Path, text: bytes) -> None:
        def relative(name: str) -> str:
            return os.path.relpath(mirrored(name), path.parent)

        def include(found: re.Match[bytes]) -> bytes:
            name = os.path.normpath(os.fsdecode(found[2]))
            return found[1] + os.fsencode(relative(name)) if name in texts else found[0]

        for name in real:
            old, new = (_as_in_line_directive(each) for each in (name, relative(name)))
            text = re.sub(rb"(?m)^(#line \d+ )" + re.escape(old), lambda m: m[1] + new, text)  # noqa: B023
        make_folder(path.parent)
        write_atomically(path, _INCLUDE.sub(include, text))

    for name, text in texts.items():
        write(mirrored(name), text)
    whole = decode_text(b"\n".join(located.lines)).rstrip()
    same = [name for name in real if program.sources[name].rstrip() == whole]
    source = mirrored(same[0]) if same else folder / "source" / located.name
    if not same:
        write(source, located.text if len(located.files) > 1 else b"\n".join([*located.lines, b""]))
    for place in map(mirrored, searched):
        make_folder(place)
        if not any(place.iterdir()):  # Version control would drop it.
            write_atomically(place / ".keep", "")
    words = [f"-I{os.path.relpath(mirrored(path), folder)}" for path in searched]
    for name in program.options.forced_includes:
        words += [
            "-include",
            os.path.relpath(mirrored(name), source.parent) if name in texts else name,
        ]
    return CopiedSource(
        source, " ".join(map(quoted, [*_flags(program), *words])), _defines(program)
    )


def _as_in_line_directive(path: str) -> bytes:
    return line_directives.directive(LineOrigin(path, 1)).removeprefix(b"#line 1 ")


def _searched_folders(files: list[str], includes: list[str], given: tuple[str, ...]) -> list[str]:
    """The folders for -I: those of `given` that hold a header in use, then any other in which one
    must have been found.
    """
    found = [
        os.path.normpath(path)
        for path in given
        if any(os.path.normpath(os.path.join(path, name)) in files for name in includes)
    ]
    for name in dict.fromkeys(map(os.path.normpath, includes)):
        steps = name.split("/").count("..")
        tail = "/" + name.removeprefix("../" * steps)
        if not any(os.path.normpath(os.path.join(path, name)) in files for path in found):
            roots = [file.removesuffix(tail) or "/" for file in files if file.endswith(tail)]
            # Each ".." in the name needs a folder to climb out of, so "_" stands in for one.
            found += [os.path.join(root, *["_"] * steps) for root in roots[:1]]
    return list(dict.fromkeys(found))


def _flags(program: Program) -> list[str]:
    """Hints to one vendor's compiler are left out, since another would refuse them."""
    options = program.options
    words = [flag for flag in options.flags if flag.startswith("-cl-")]
    default_language = type(options)().language
    if "-cl-std=" in options.text or options.language != default_language:
        words.append(f"-cl-std={options.language}")
    if not options.optimise:
        words.append("-cl-opt-disable")
    if options.flush_denormals:
        words.append("-cl-denorms-are-zero")
    return words


def _defines(program: Program) -> model.Defines:
    defines: model.Defines = {}
    for macro in program.options.macros:
        name, equals, value = macro[2:].partition("=")
        defines.pop(name, None)
        if macro.startswith("-D"):
            defines[name] = (value if equals else "1",)
    return defines
