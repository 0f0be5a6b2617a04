"""Gives a program binary this run's `--build-options` and device, whichever run stored it.

Hosts cache binaries by their own source and options. They know nothing of the options that clscope
adds, or of the dialect of the device that it imitates, so a binary is built again when those
differ. Nothing else about it changes: its headers are the ones that it was made with.
"""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from clscope.charsets import decode_bytewise, decode_text
from clscope.compiler.build import BuildError, InvalidOptions, Program, compile_recipe, link
from clscope.compiler.frontend.dialect import dialect_of
from clscope.compiler.frontend.macros import has_macros
from clscope.compiler.frontend.options import BuildOptions, parse, split
from clscope.compiler.recipes import CompileRecipe, LinkRecipe, Recipe, compilations
from clscope.compiler.sources import placing, search
from clscope.settings import Settings

_REFUSAL = "error: the program binary was made {}, and cannot be rebuilt"


def with_current_options(program: Program, directory: Path, settings: Settings) -> Program:
    """The program as this run's options and device would make it, rebuilt only if need be.

    `directory` is the host's current one. Raises `BuildError` if the program cannot be rebuilt.
    """
    same_dialect = program.options.dialect == dialect_of(settings.imitate)
    refusal = _REFUSAL.format(
        "with other --build-options" if same_dialect else "for another device"
    )
    try:
        recipe = program.recipe
        if recipe is None and not program.source:
            if split(settings.build_options) or not same_dialect:
                raise BuildError("note: an earlier clscope linked it, and kept no source\n")
            return program
        if recipe is None:
            recipe = _inferred_recipe(program, directory, settings)
            if same_dialect and _same_code(
                program.options, parse(recipe.options, directory, appended=recipe.added_options)
            ):
                return replace(program, recipe=recipe)
        elif same_dialect and all(
            split(each.added_options) == split(settings.build_options)
            for each in compilations(recipe)
        ):
            return _with_macros(program, directory, settings)
        return _rebuild(program.kind, recipe, directory, settings)
    except BuildError as error:
        raise BuildError(f"{refusal}\n{error.log}") from None
    except InvalidOptions as error:
        raise BuildError(f"{refusal}\nerror: {error.message}\n") from None


def _with_macros(program: Program, directory: Path, settings: Settings) -> Program:
    """For a debugger. A binary that cannot be built again is debugged without them."""
    if settings.debug and program.recipe and not has_macros(program.ir_bytes):
        with contextlib.suppress(BuildError, InvalidOptions):
            return _rebuild(program.kind, program.recipe, directory, settings)
    return program


def _inferred_recipe(program: Program, directory: Path, settings: Settings) -> CompileRecipe:
    """A recipe for a binary that stores none, with this run's added options.

    Comparing it with the binary's options shows whether the binary was made with the same ones.
    """
    # Embedded headers are among the texts that are in no file.
    headers = {
        name: _as_stored(text)
        for name, text in program.sources.items()
        if program.kind == "object" and not os.path.isabs(name)
    }
    return CompileRecipe(
        program.options.text,
        settings.build_options,
        os.fspath(directory),
        headers=headers,
        include_paths=program.options.include_paths,
        source=decode_bytewise(program.source),
        files=program.sources,
    )


def _same_code(stored: BuildOptions, wanted: BuildOptions) -> bool:
    """Whether two sets of options compile alike.

    Include paths depend on the host's directory at the time, so only their number is compared.
    """
    comparable = replace(stored, include_paths=wanted.include_paths, source_file=wanted.source_file)
    return comparable == wanted and len(stored.include_paths) == len(wanted.include_paths)


def _rebuild(kind: str, recipe: Recipe, directory: Path, settings: Settings) -> Program:
    if isinstance(recipe, LinkRecipe):
        inputs = [_rebuild("object", each, directory, settings) for each in recipe.inputs]
        return link(inputs, recipe.options)
    # The added options are relative to where the host is now.
    folders = (*parse(settings.build_options, directory).include_paths, os.fspath(directory))
    recipe = replace(
        recipe,
        added_options=settings.build_options,
        headers=_changed_files(recipe) | recipe.headers,
    )
    return compile_recipe(kind, recipe, settings, folders, matched(recipe))


def matched(recipe: CompileRecipe) -> placing.Host:
    """Stands in for the host's stack: the files that it was matched with lead to them again."""
    return lambda: [search.Caller(name, 1) for name in recipe.files if os.path.isabs(name)]


def _changed_files(recipe: CompileRecipe) -> dict[str, str]:
    """The old text of each file that has since been edited or removed."""
    changed = {}
    for name, text in recipe.files.items():
        if os.path.isabs(name):
            data = search.read(name)
            if data is None or decode_text(data) != text:
                changed[name] = _as_stored(text)
    return changed


def _as_stored(text: str) -> str:
    return decode_bytewise(text.encode(errors="replace"))
