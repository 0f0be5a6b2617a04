"""Finds the line of a macro's definition from which a site came.

clang's debug info puts the code of a macro where the macro is used: at its name, or at one of its
arguments. So when a finding lies there, the program is compiled once more, from its preprocessed
tokens, each on a line of its own. That twin has the same sites. The line of a site in the twin
names a token, and the preprocessor knows where that was written.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from clscope.charsets import decode_text, encode_bytewise
from clscope.compiler import build, rebuilding
from clscope.compiler.backend import CompiledKernel
from clscope.compiler.frontend import clang, tokens
from clscope.compiler.program import Program
from clscope.compiler.recipes import CompileRecipe, compilations
from clscope.compiler.sources import line_directives, search
from clscope.compiler.tables import SiteTable
from clscope.errors import ClscopeError
from clscope.results.findings import Frame
from clscope.settings import Settings

_NAME = re.compile(rb"\w+")
_DEFINE = re.compile(r"#\s*define\s+(\w+)")
_POSTFIXES = (b"[", b"(")
_LONGEST_USE = 100
"""In lines."""


class _Translated:
    """One source of the program, as tokens."""

    def __init__(self, recipe: CompileRecipe, settings: Settings) -> None:
        self._input = given = build.clang_input(recipe, settings, (), rebuilding.matched(recipe))
        self._files = recipe.files
        self.tokens = tokens.preprocess(
            given.main.text, given.options, given.directory, given.headers
        )

    def twin_ir(self, name: str) -> str:
        text = b"\n".join([b'#line 1 "%b"' % name.encode(), *(each.text for each in self.tokens)])
        options = replace(self._input.options, macros=(), forced_includes=())
        return clang.translate(text, options, self._input.directory).ir

    def macro_line(self, index: int) -> Frame | None:
        """Where the expression that clang places at a token is written, if that is in a macro."""
        token, following = self.tokens[index : index + 2]
        # In `p[i]` or `f(x)` the name may be an argument. The bracket shows who wrote the access.
        is_postfix = following.text in _POSTFIXES and bool(_NAME.fullmatch(token.text))
        spelling = (following if is_postfix else token).spelling()
        if not spelling:
            return None
        name, line, column = spelling
        file, lines = self._lines(name)
        if not 0 < line <= len(lines) or not (macro := _macro_around(lines, line)):
            return None
        if is_postfix:  # Back to the name before the bracket.
            column = len(re.sub(rb"\w+\s*$", b"", lines[line - 1].encode()[: column - 1])) + 1
        return Frame(macro, file, line, column, lines[line - 1])

    def _lines(self, name: str) -> tuple[str, Sequence[str]]:
        """The name that reports give to a file of clang's, and its lines."""
        given = self._input
        if name == tokens.COMMAND_LINE:
            return name, tokens.command_line(given.options)
        numbered = line_directives.numbered(given.main.text, given.main.name).get(name, {})
        for file in (name, os.path.normpath(given.directory / name)):
            if file in self._files:
                return file, self._files[file].split("\n")
            if os.path.isabs(file) and (data := search.read(file)):
                return file, decode_text(data).split("\n")
        rows = range(1, max(numbered, default=0) + 1)
        return name, [decode_text(numbered.get(row, b"")) for row in rows]


def _macro_around(lines: Sequence[str], line: int) -> str:
    """The name of the macro whose definition has this line; empty if there is none."""
    while line > 1 and lines[line - 2].rstrip().endswith("\\"):
        line -= 1
    found = _DEFINE.search(lines[line - 1])
    return found[1] if found else ""


class MacroLines:
    """For one compiled form of a kernel. Nothing is compiled until a site lies in a macro."""

    def __init__(self, program: Program, compiled: CompiledKernel, settings: Settings) -> None:
        self._program = program
        self._compiled = compiled
        self._settings = settings
        self._lines: dict[int, Frame | None] = {}
        self._recipes = compilations(program.recipe) if program.recipe else []

    def of(self, site: int, use: Frame) -> Frame | None:
        """The macro's own line, under the macro's name. `use` is the site's innermost frame."""
        if self._names_at(use).isdisjoint(self._macro_names) or not self._twin:
            return None
        if site not in self._lines:
            sources, sites = self._twin
            _, file, line, _ = sites.find(site).places[0]
            self._lines[site] = sources[int(os.path.basename(file))].macro_line(line - 1)
        return self._lines[site]

    def _names_at(self, use: Frame) -> set[str]:
        """The name at a place, and those that its statement calls before it."""
        lines = self._program.sources.get(use.file, "").split("\n")[: use.line][-_LONGEST_USE:]
        start = max(use.column - 1, 0)
        line = "".join(lines[-1:]).encode(errors="replace")
        before = "\n".join([*lines[:-1], line[:start].decode(errors="ignore")])
        own = _NAME.match(line, start)
        called = re.findall(r"\b(\w+)\s*\(", before.rpartition(";")[2])
        return {*called, own[0].decode() if own else ""}

    @cached_property
    def _macro_names(self) -> set[str]:
        texts = [*self._program.sources.values(), *(recipe.source for recipe in self._recipes)]
        options = " ".join(f"{each.options} {each.added_options}" for each in self._recipes)
        defined = {name for text in texts for name in _DEFINE.findall(text)}
        return defined | set(re.findall(r"-D\W*(\w+)", options))

    @cached_property
    def _twin(self) -> tuple[list[_Translated], SiteTable] | None:
        """None if the twin is no true one, as when a header has changed since the build."""
        from clscope.compiler.building import object_linking

        if not self._recipes:
            return None
        try:
            sources = [_Translated(recipe, self._settings) for recipe in self._recipes]
            modules = [source.twin_ir(str(number)) for number, source in enumerate(sources)]
            ir = encode_bytewise(object_linking.link(modules, {}))
            compilation = self._compiled.build_of(replace(self._program, ir_bytes=ir)).run()
        except ClscopeError:
            return None
        sites = compilation.explanations.sites
        is_twin = _outline(sites) == _outline(self._compiled.explanations.sites)
        return (sources, sites) if is_twin else None


def _outline(table: SiteTable) -> list[list[tuple[str, str, int]]]:
    return [
        [(site.kind, site.builtin, site.size) for site in function.sites]
        for function in table.functions.values()
    ]
