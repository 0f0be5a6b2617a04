"""Builds, compiles and links programs. What comes from the cache runs no clang and reads no IR."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clscope.charsets import decode_bytewise, encode_bytewise
from clscope.compiler.building import build_cache
from clscope.compiler.frontend import clang
from clscope.compiler.frontend.clang import BuildError
from clscope.compiler.frontend.dialect import dialect_of
from clscope.compiler.frontend.options import (
    BuildOptions,
    InvalidOptions,
    parse,
    parse_link,
    with_language_of,
)
from clscope.compiler.program import InvalidBinary, Program, from_binary, to_binary
from clscope.compiler.recipes import CompileRecipe, LinkRecipe
from clscope.compiler.signature import KernelSignature
from clscope.compiler.sources import files, placing, search
from clscope.files import is_spirv
from clscope.settings import Settings
from clscope.toolchain import cache

__all__ = [
    "BuildError",
    "InvalidBinary",
    "InvalidOptions",
    "Program",
    "build",
    "clang_input",
    "compile_object",
    "compile_recipe",
    "from_binary",
    "link",
    "to_binary",
]


def build(
    source: bytes,
    options: str,
    directory: Path,
    settings: Settings,
    *,
    path: Path | None = None,
    host: placing.Host = tuple,
) -> Program:
    """Compile and link. `source` may be SPIR-V too. `directory` is the host's current one.

    `path` says that the source is that file: it is not searched for, and headers lie beside it.
    """
    options = with_language_of(path, options) if path else options
    recipe = replace(_recipe(source, options, directory, settings), path=os.fspath(path or ""))
    return compile_recipe("executable", recipe, settings, host=host)


def compile_object(
    source: bytes,
    options: str,
    directory: Path,
    settings: Settings,
    headers: Mapping[str, bytes],
    host: placing.Host = tuple,
) -> Program:
    """Compile for `link`. `headers` are the embedded ones, by the names that include them."""
    texts = {name: decode_bytewise(text) for name, text in headers.items()}
    recipe = replace(_recipe(source, options, directory, settings), headers=texts)
    return compile_recipe("object", recipe, settings, host=host)


def _recipe(source: bytes, options: str, directory: Path, settings: Settings) -> CompileRecipe:
    folder = os.fspath(directory.absolute())
    return CompileRecipe(options, settings.build_options, folder, source=decode_bytewise(source))


def link(programs: Sequence[Program], options: str) -> Program:
    """Link objects and libraries into an executable, or with `-create-library` into a library."""
    parsed = parse_link(options)
    if not programs:
        raise BuildError("error: there is nothing to link\n")
    parsed = replace(
        parsed,
        language=max(program.options.c_language for program in programs),
        dialect=programs[0].options.dialect,
        optimise=all(program.options.optimise for program in programs),
        argument_info=any(program.options.argument_info for program in programs),
        flags=(*parsed.flags, *_shared_flags(programs)),
        flush_denormals=parsed.flush_denormals
        or all(program.options.flush_denormals for program in programs),
    )
    texts = {name: text for program in programs for name, text in program.sources.items()}

    def run(_: build_cache.Inputs) -> bytes:
        from clscope.compiler.building import object_linking

        ir = object_linking.link([program.ir() for program in programs], texts)
        kind = "library" if parsed.create_library else "executable"
        return to_binary(_finish(kind, ir, "", parsed, texts))

    key = cache.key("link", repr(parsed), json.dumps(texts), *(each.key for each in programs))
    recipes = tuple(program.recipe for program in programs if program.recipe)
    recipe = LinkRecipe(options, recipes) if len(recipes) == len(programs) else None
    return replace(from_binary(build_cache.cached(key, "", run)), recipe=recipe)


def _shared_flags(programs: Sequence[Program]) -> list[str]:
    flags = programs[0].options.flags
    return [flag for flag in flags if all(flag in each.options.flags for each in programs)]


@dataclass(frozen=True)
class ClangInput:
    """A recipe's texts, matched with their files, and all else that clang needs for it."""

    main: files.LocatedSource
    embedded: Mapping[str, files.LocatedSource]
    options: BuildOptions
    directory: Path
    paths: Sequence[str]
    """Where source files were searched for."""

    @property
    def headers(self) -> dict[str, bytes]:
        return {name: header.text for name, header in self.embedded.items()}


def clang_input(
    recipe: CompileRecipe, settings: Settings, last_folders: Sequence[str], host: placing.Host
) -> ClangInput:
    source, directory = encode_bytewise(recipe.source), Path(recipe.directory)
    options = parse(recipe.options, directory, appended=recipe.added_options)
    options = replace(options, dialect=dialect_of(settings.imitate))
    include_paths = [*options.include_paths, *recipe.include_paths]
    paths = [name for name in (options.source_file, *settings.source_paths) if name]
    searching = host if settings.source_paths and not settings.keep_source_layout else None
    if settings.source_paths:
        # Some hosts pass the folder of their headers as a macro, from which they make #includes.
        values = (macro.partition("=")[2].strip('"') for macro in options.macros)
        named = [value for value in values if os.path.isabs(value) and os.path.isdir(value)]
        paths = search.with_folders(paths, [recipe.directory, *include_paths, *named])
    if recipe.path:
        main = files.locate(source, (), os.path.abspath(directory / recipe.path))
        include_paths.append(recipe.directory)
        directory = Path(main.name).parent
    else:
        main = files.locate(source, paths, host=searching)
    options = replace(options, include_paths=(*include_paths, *last_folders))
    embedded = {
        name: files.locate(encode_bytewise(text), paths, name, searching)
        for name, text in recipe.headers.items()
    }
    return ClangInput(main, embedded, options, directory, paths)


def compile_recipe(
    kind: str,
    recipe: CompileRecipe,
    settings: Settings,
    last_folders: Sequence[str] = (),
    host: placing.Host = tuple,
) -> Program:
    """Compiles a source to a `Program` of this `kind`, or finds the result in the cache.

    `last_folders` are searched for headers after all others, and do not become part of the recipe.
    """
    if is_spirv(source := encode_bytewise(recipe.source)):
        return _from_spirv(kind, source, recipe, settings)
    given = clang_input(recipe, settings, last_folders, host)
    try:
        return _compile(kind, recipe, given, settings)
    except BuildError as error:
        dialect = given.options.dialect
        # What a real device lacks, the checked kernel can mostly do without it.
        if settings.device and dialect.absent:
            lenient = replace(given.options, dialect=replace(dialect, absent=()))
            with contextlib.suppress(BuildError):
                return _compile(kind, recipe, replace(given, options=lenient), settings)
        raise BuildError(error.log + dialect.notes(error.log)) from None


def _from_spirv(kind: str, module: bytes, recipe: CompileRecipe, settings: Settings) -> Program:
    options = parse(recipe.options, Path(recipe.directory), appended=recipe.added_options)
    options = replace(options, language="CL3.0", dialect=dialect_of(settings.imitate))

    def run(inputs: build_cache.Inputs) -> bytes:
        from clscope.compiler.building import from_spirv

        ir, log, texts = from_spirv.translate(module, inputs)
        return to_binary(_finish(kind, ir, log, options, texts))

    program = from_binary(build_cache.cached(cache.key(kind, repr(options), module), "", run))
    return replace(program, source=module, recipe=replace(recipe, files=program.sources))


def _compile(kind: str, recipe: CompileRecipe, given: ClangInput, settings: Settings) -> Program:
    main, options = given.main, given.options

    def run(inputs: build_cache.Inputs) -> bytes:
        ir, log, texts = _translate(given, inputs, keep_macros=settings.debug)
        return to_binary(_finish(kind, ir, log, options, texts))

    parts = (part for header in given.headers.items() for part in header)
    key = cache.key(kind, repr((options, main.name, main.files, settings.debug)), main.text, *parts)
    search_folders = json.dumps([os.fspath(given.directory), *map(os.path.abspath, given.paths)])
    program = from_binary(build_cache.cached(key, search_folders, run))
    source = encode_bytewise(recipe.source)
    return replace(program, source=source, recipe=replace(recipe, files=program.sources))


def _translate(
    given: ClangInput, inputs: build_cache.Inputs, *, keep_macros: bool
) -> tuple[str, str, dict[str, str]]:
    """Runs clang. Returns the IR, the build log, and the text of each source file.

    Every file that these depend on is read through `inputs`, so that the cache knows of it.
    """
    main, embedded, headers = given.main, given.embedded, given.headers
    options, directory = given.options, given.directory
    translation = clang.translate(main.text, options, directory, headers, keep_macros)
    contents: dict[str, bytes | None] = {}
    for name in translation.included:
        if stand_in := embedded.get(_normalized(name)):  # clang has read it in place of the file.
            contents[_normalized(name)] = b"\n".join([*stand_in.lines, b""])
        else:
            contents[_normalized(name)] = inputs.read(name)
    included = {name: data for name, data in contents.items() if data is not None}
    if len(included) < len(contents):  # A header that we cannot read could change unnoticed.
        inputs.is_repeatable = False
    inputs.watch_search(
        translation.included,
        [os.fspath(directory), *options.include_paths],
        [main.text, *headers.values(), *included.values(), *map(os.fsencode, options.macros)],
    )

    def find(name: str) -> tuple[str, bytes] | None:
        if not os.path.isabs(name):
            inputs.depend_on_folders()
        matched = [file for file in main.files if file.endswith(f"/{name}")]
        folders = (os.fspath(directory), *search.folders(given.paths))
        for candidate in (*matched, *(os.path.join(folder, name) for folder in folders)):
            if (data := inputs.read(candidate)) is not None:
                return _normalized(candidate), data
        return None

    ir, texts = files.name_files(translation.ir, [main, *embedded.values()], included, find)
    return ir, translation.log, texts


def _finish(kind: str, ir: str, log: str, options: BuildOptions, texts: dict[str, str]) -> Program:
    """Validates clang's IR, and for an executable reads the signatures of its kernels."""
    from clscope.compiler.building import signature_reader, validation

    kernels: dict[str, KernelSignature] = {}
    validator = validation.Validator(ir, texts, log, options.dialect.has_assembly)
    if kind == "executable":
        kernels = signature_reader.read(validator.module, validator.resolve_calls())
    return Program(kind, kernels, options, log, b"", texts, encode_bytewise(ir))


def _normalized(path: str) -> str:
    """A ".." may follow a symbolic link, so it cannot simply be struck out."""
    return os.path.realpath(path) if ".." in path.split("/") else os.path.normpath(path)
