"""Reads a session from TOML."""

import os
import re
from pathlib import Path
from typing import Any

from clscope.device import limits
from clscope.errors import ClscopeError
from clscope.files import read_text
from clscope.results.documents import parse_toml, require_format
from clscope.sessions.file import model, variable_reader
from clscope.sessions.file.model import Configuration, Session, SessionLaunch, SessionPlace, Sizes
from clscope.sessions.file.tables import Table, key_lines, named, plain, shown, size_in
from clscope.settings import WARP_SIZES, Settings
from clscope.vendors.imitating import imitation
from clscope.vendors.presets import preset_name

MAX_ITERATIONS = 100_000

_SESSION_KEYS = ("format", "source", "options", "defines", "variables", "configurations")
_DEVICE_KEYS = ("imitate", "warp", "device-limits")
_LAUNCH_KEYS = ("kernel", "global", "local", "offset", "arguments")
_CONFIGURATION_KEYS = ("launches", "defines", "options", "iterations", "warm-up", "expected")
_SYNONYMS = {
    "build-options": "options",
    "global-size": "global",
    "local-size": "local",
    "global-offset": "offset",
    "args": "arguments",
    "warmup": "warm-up",
}


def read(path: Path) -> Session:
    text = read_text(path)
    data = parse_toml(text, path)
    place = SessionPlace(str(path), lines=key_lines(text))
    given = {plain(key): value for key, value in data.items()}
    if "format" in given:
        require_format(given["format"], model.FORMAT, path)
    elif not given.keys() & set(_SESSION_KEYS):
        problem = "it is not a kernel session" if data else "it is empty"
        raise place.error(problem, "`clscope new KERNEL.cl` writes a session")
    table = Table(data, place, (*_SESSION_KEYS, *_DEVICE_KEYS), _SYNONYMS)
    table.require("format", "1")
    table.require("source", '"kernel.cl"')
    folder = path.parent
    variables = {
        name: variable_reader.variable(name, value, table.at("variables").at(name), folder)
        for name, value in named(table.get("variables", {}), table.at("variables")).items()
    }
    listed = named(table.get("configurations", {}), table.at("configurations"))
    if not listed:
        hint = "add [configurations.NAME] with `kernel` and `global`"
        raise place.error("there is no configuration, so nothing to run", hint)
    return Session(
        path=path,
        place=place,
        source=table.path("source", folder),
        variables=variables,
        configurations=tuple(
            _configuration(name, value, table.at("configurations").at(name), folder)
            for name, value in listed.items()
        ),
        options=_options(table),
        defines=_defines(table),
        device=_device(table, folder),
    )


def _device(table: Table, folder: Path) -> Settings | None:
    if not any(key in table for key in _DEVICE_KEYS):
        return None
    warp = table.whole("warp", 0, 0, max(WARP_SIZES))
    if warp and warp not in WARP_SIZES:
        raise table.wrong("warp", f"one of {', '.join(map(str, WARP_SIZES))}")
    name, device_limits = table.text("imitate"), table.text("device-limits")
    key = "device-limits"
    try:
        limits.parse(device_limits)
        key = "imitate"
        given = preset_name(name) or os.path.join(folder, name)
        imitated = imitation(given) if name else None
    except ClscopeError as error:
        raise table.at(key).error(error.message, error.hint) from None
    return Settings(imitate=imitated, warp=warp, device_limits=device_limits)


def _options(table: Table) -> str:
    words = table.get("options")
    if isinstance(words, list) and all(isinstance(word, str) for word in words):
        return " ".join(words)
    return table.text("options").replace("\N{NO-BREAK SPACE}", " ")


def _defines(table: Table) -> model.Defines:
    defines = {}
    for name, given in named(table.get("defines", {}), table.at("defines")).items():
        place = table.at("defines").at(name)
        if not re.fullmatch(r"[^\W\d][\w$]*(\([\w\s,.]*\))?", name):
            raise place.error("this cannot be the name of a macro")
        values = given if isinstance(given, list) else [given]
        if not values or not all(isinstance(value, str | int | float) for value in values):
            raise place.error(f"found {shown(given)}, expected a value, or a list of values to try")
        texts = (str(int(value) if isinstance(value, bool) else value) for value in values)
        defines[name] = tuple(dict.fromkeys(texts))
    return defines


def _configuration(name: str, data: object, place: SessionPlace, folder: Path) -> Configuration:
    table = Table(data, place, (*_LAUNCH_KEYS, *_CONFIGURATION_KEYS), _SYNONYMS)
    launches = [table]
    if "launches" in table:
        for key in _LAUNCH_KEYS:
            if key in table:
                raise table.at(key).error("with `launches`, this belongs in each launch")
        listed = table.get("launches")
        if not isinstance(listed, list) or not listed:
            raise table.wrong("launches", "a list", f"start each with [[{place.key}.launches]]")
        launches = [
            Table(each, place.at(f"launches[{number}]"), _LAUNCH_KEYS, _SYNONYMS)
            for number, each in enumerate(listed, 1)
        ]
    return Configuration(
        name=name,
        place=place,
        launches=tuple(_launch(each, folder) for each in launches),
        defines=_defines(table),
        options=_options(table),
        iterations=table.whole("iterations", model.DEFAULT_ITERATIONS, 1, MAX_ITERATIONS),
        warm_up=table.whole("warm-up", model.DEFAULT_WARM_UP, 0, MAX_ITERATIONS),
        expected=tuple(
            variable_reader.expected(key, value, table.at("expected").at(key), folder)
            for key, value in named(table.get("expected", {}), table.at("expected")).items()
        ),
    )


def _launch(table: Table, folder: Path) -> SessionLaunch:
    table.require("kernel", '"name"')
    table.require("global", "65536")
    written = _sizes(table.get("global"), table.at("global"))
    global_size = _without_padding(written, (0,))
    if not global_size or 0 in global_size or len(global_size) > 3:
        raise table.wrong("global", "one to three sizes above 0")
    dimensions = len(global_size)
    local = table.get("local")
    auto = isinstance(local, str) and plain(local) == "auto"
    offset = _sizes(table.get("offset", []), table.at("offset"))
    if len(_without_padding(offset, (0,))) > dimensions:
        raise table.wrong("offset", f"no more sizes than the {dimensions} of `global`")
    arguments: dict[str, str | model.SessionVariable] = {}
    for name, value in named(table.get("arguments", {}), table.at("arguments")).items():
        place = table.at("arguments").at(name)
        is_name = isinstance(value, str)
        arguments[name] = value if is_name else variable_reader.variable(name, value, place, folder)
    return SessionLaunch(
        kernel=table.text("kernel").strip(),
        place=table.place,
        global_size=global_size,
        local_sizes=() if auto or local is None else _local_sizes(table, dimensions),
        auto=auto,
        offset=(*offset, 0, 0)[:dimensions] if offset else (),
        arguments=arguments,
    )


def _sizes(value: Any, place: SessionPlace) -> Sizes:
    values = value if isinstance(value, list) else [value]
    return tuple(size_in(each, place) for each in values)


def _without_padding(sizes: Sizes, padding: tuple[int, ...], keep: int = 0) -> Sizes:
    """Drops the trailing sizes that are among `padding`, but keeps at least `keep` sizes."""
    while len(sizes) > keep and sizes[-1] in padding:
        sizes = sizes[:-1]
    return sizes


def _local_sizes(table: Table, dimensions: int) -> tuple[Sizes, ...]:
    """The local sizes to try. An empty one leaves the choice to the device.

    As in Intel's Code Builder, a size may be padded to three dimensions, and all 0 means empty.
    """
    given, place = table.get("local"), table.at("local")
    if isinstance(given, list) and any(isinstance(each, list) for each in given):
        choices = [_sizes(each, place) for each in given]
    else:
        flat = _sizes(given, place)
        is_sweep = dimensions == 1 and len(_without_padding(flat, (0, 1), 1)) > 1
        choices = [(size,) for size in flat] if is_sweep else [flat]
    sizes = []
    for choice in choices:
        size = _without_padding(choice, (0, 1), dimensions) if any(choice) else ()
        if size and (len(size) != dimensions or 0 in size):
            example = shown([16, 8, 1][:dimensions])
            raise table.wrong(
                "local",
                f"{dimensions} above 0, one for each dimension of `global`",
                f'write one size as {example}, several to try as [{example}, ...], or "auto"',
            )
        sizes.append(size)
    return tuple(dict.fromkeys(sizes))
