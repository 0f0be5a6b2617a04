"""Gives a command's options their defaults from the project's file."""

from typing import Any

import click

from clscope.cli.options import ImitatedDevice, check_command_options, together
from clscope.errors import ClscopeError
from clscope.launcher import project
from clscope.spelling import suggestion
from clscope.views.text import short_path

_NOT_DEFAULTS = ("gen-suppressions",)


def _known_options() -> dict[str, click.Option]:
    """Those of `check`, by their keys in the file."""
    command = check_command_options(click.Command("check"))
    options = (param for param in command.params if isinstance(param, click.Option))
    named = {max(option.opts, key=len).removeprefix("--"): option for option in options}
    return {name: option for name, option in named.items() if name not in _NOT_DEFAULTS}


def _typed(option: click.Option, value: object, defaults: project.Defaults) -> str | bool:
    """The value as it would stand on the command line."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise click.BadParameter(f"{value!r} should be true or false")
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise click.BadParameter(f"{value!r} should be text or a number")
    if isinstance(option.type, ImitatedDevice) and option.type.is_file(str(value)):
        return defaults.path(str(value))
    return defaults.path(str(value)) if isinstance(option.type, click.Path) else str(value)


def _value(option: click.Option, value: object, defaults: project.Defaults) -> object:
    items = value if isinstance(value, list) else [value]
    if option.multiple:
        return [_typed(option, item, defaults) for item in items]
    if isinstance(value, list) and option.name in ("checks", "build_options"):
        separator = "," if option.name == "checks" else " "
        return separator.join(str(_typed(option, item, defaults)) for item in items)
    return _typed(option, value, defaults)


def default_map(ctx: click.Context, defaults: project.Defaults) -> dict[str, Any]:
    """The keys are the options of `check`. Other commands take those that they share with it."""
    known, values = _known_options(), {}
    for key, given in defaults.values.items():
        where = f"{short_path(defaults.file)}: `{key}`"
        if key not in known:
            raise ClscopeError(f"{where} is not an option", suggestion(key, known))
        option = known[key]
        try:
            value = _value(option, given, defaults)
            option.type_cast_value(ctx, value)
        except click.BadParameter as error:
            raise ClscopeError(f"{where}: {error.message}") from None
        is_output = isinstance(option.type, click.Path) and option.type.writable
        if ctx.command.name == "check" or not (is_output or key == "device"):
            values[str(option.name)] = value
    return values


def _apply(ctx: click.Context, param: click.Parameter, file: str | None) -> None:
    """The callback of `--config`, which is eager so that it runs before the other options."""
    if ctx.resilient_parsing or ctx.meta.get("clscope.no_config"):
        return
    if defaults := project.load(file) if file else project.find():
        ctx.default_map = default_map(ctx, defaults)


def _forbid(ctx: click.Context, param: click.Parameter, given: bool) -> None:
    """The callback of `--no-config`. click runs the options that were given first."""
    ctx.meta["clscope.no_config"] = given


config_options = together(
    click.option(
        "--config",
        type=click.Path(dir_okay=False),
        is_eager=True,
        expose_value=False,
        callback=_apply,
        help="Read defaults from this file. [default: clscope.toml or pyproject.toml]",
    ),
    click.option(
        "--no-config",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_forbid,
        help="Read no defaults.",
    ),
)
