"""Options of the commands that read machine code, and of those that show a profile."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from clscope.errors import ClscopeError

if TYPE_CHECKING:
    from clscope.binary.sources import SourceFinder
    from clscope.profiles.views.outputs import ProfileViews

F = TypeVar("F", bound=Callable[..., Any])

_OUTPUT = click.Path(dir_okay=False, writable=True, readable=False, allow_dash=True)


def _path_maps(
    ctx: click.Context, param: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, str]]:
    pairs = [value.partition("=") for value in values]
    for (old, equals, _), value in zip(pairs, values, strict=True):
        if not old or not equals:
            raise click.BadParameter(f"{value!r} should be like /build/app=/home/me/app")
    return [(old, os.path.expanduser(new)) for old, _, new in pairs]


def code_options(function: F) -> F:
    """Gives `source_dirs` and `path_maps` (see `finder_from`), `cpu` and `objdump`."""
    for option in (
        click.option("--objdump", metavar="PATH", help="Disassemble with this objdump."),
        click.option(
            "--cpu",
            metavar="NAME",
            help="The core to decode for, such as ppc450, ppc440 or e500. [default: from the ELF]",
        ),
        click.option(
            "--path-map",
            "path_maps",
            metavar="OLD=NEW",
            multiple=True,
            callback=_path_maps,
            help="Sources that were under OLD are now under NEW. May be repeated.",
        ),
        click.option(
            "--source-dir",
            "source_dirs",
            metavar="DIR",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            multiple=True,
            help="Look for sources in this folder and below it. May be repeated.",
        ),
    ):
        function = option(function)
    return function


def finder_from(program: Path, values: Mapping[str, Any]) -> "SourceFinder":
    from clscope.binary.sources import SourceFinder

    return SourceFinder(program, values["source_dirs"], values["path_maps"])


def profile_text_options(function: F) -> F:
    """The options of `ProfileViews` that no view of findings has."""
    for option in (
        click.option("--dot", type=_OUTPUT, help="Save the call graph for Graphviz."),
        click.option(
            "--top",
            metavar="N",
            type=click.IntRange(0),
            help="Rows in each table of a profile; 0 for all. [default: 25 at most]",
        ),
        click.option(
            "--annotate",
            metavar="FUNCTION",
            multiple=True,
            help="Show its source and disassembly with their samples. May be repeated.",
        ),
        click.option("--lines", is_flag=True, help="Show only the time of source lines."),
        click.option("--graph", is_flag=True, help="Show only the call graph."),
        click.option("--flat", is_flag=True, help="Show only the flat profile."),
    ):
        function = option(function)
    return function


trace_option = click.option(
    "--trace", type=_OUTPUT, help="Save the timeline of a profile of kernels, for Perfetto."
)


def profile_options(function: F) -> F:
    """Gives `baseline`, and the values for `profile_views_from`."""
    for option in (
        click.option(
            "--baseline",
            metavar="OLD",
            type=click.Path(dir_okay=False),
            help="Show what changed since this saved profile.",
        ),
        click.option("--html", type=_OUTPUT, help="Save a self-contained web page."),
        click.option("--json", type=_OUTPUT, help="Save the profile as JSON."),
    ):
        function = option(function)
    return profile_text_options(function)


def profile_views_from(values: Mapping[str, Any]) -> "ProfileViews":
    from dataclasses import fields

    from clscope.profiles.views.outputs import ProfileViews

    names = (field.name for field in fields(ProfileViews))
    return ProfileViews(**{name: values[name] for name in names if name in values})


def protect(inputs: Sequence[str | Path], outputs: list[str]) -> None:
    """Refuses a profile's output that cannot be written, or that would replace a user's file."""
    from clscope.files import require_safe_outputs

    paths = [path for path in outputs if path != "-"]
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise ClscopeError("two outputs have the same file", "give each its own name")
    for path in paths:
        require_safe_outputs({"profile's": path}, inputs)
