"""Reads the variables and the expected outputs of a session file."""

from pathlib import Path

from clscope.sessions.file import images, model
from clscope.sessions.file.model import (
    ByteRanges,
    Content,
    Expected,
    SessionPlace,
    SessionVariable,
    Sizes,
)
from clscope.sessions.file.tables import Table, shown, size_in

_DATA_KEYS = ("value", "fill", "values", "range", "random", "file", "bytes")
_CONTENT_KEYS = (*_DATA_KEYS, "uninitialized", "null", "parent")
_FILE_KEYS = ("column", "decimal")
_EXTENT_KEYS = ("layers", "depth", "height", "width")
_SAMPLER_KEYS = ("normalized", "addressing", "filter")
_VARIABLE_KEYS = (
    *("type", "count", "shape", "size", *_CONTENT_KEYS, *_FILE_KEYS, "offset"),
    *("access", "reinterpret", "unset", "released", "svm"),
    *(*_EXTENT_KEYS, "channels", "channel-type", *_SAMPLER_KEYS),
)
_SYNONYMS = {"uninitialised": "uninitialized", "normalised": "normalized", "length": "count"}
_ACCESS = ("read-write", "read-only", "write-only")


def variable(name: str, data: object, place: SessionPlace, folder: Path) -> SessionVariable:
    if not isinstance(data, dict):
        content = model.LiteralValues(tuple(data)) if isinstance(data, list) else model.Fill(data)
        return SessionVariable(name, place, content)
    table = Table(data, place, _VARIABLE_KEYS, _SYNONYMS)
    if "offset" in table and "parent" not in table:
        raise table.at("offset").error("it says where a sub-buffer starts, so it needs `parent`")
    return SessionVariable(
        name=name,
        place=place,
        content=_content(table, folder),
        type=table.text("type").strip() or None,
        reinterpret=table.flag("reinterpret"),
        shape=_shape(table),
        size=table.size("size") if "size" in table else None,
        access=table.choice("access", _ACCESS, "read-write", "cl-mem-"),
        unset=_byte_ranges(table, "unset", folder),
        released=table.flag("released"),
        svm=table.flag("svm"),
        channels=_optional_choice(table, "channels", list(images.ORDERS)),
        channel_type=_optional_choice(table, "channel-type", list(images.CHANNEL_TYPES)),
        sampler=_sampler(table),
    )


def expected(name: str, data: object, place: SessionPlace, folder: Path) -> Expected:
    if not isinstance(data, dict):
        if isinstance(data, str):
            data = {"file": data}
        elif isinstance(data, list):
            data = {"values": data}
        else:
            data = {"fill": data}
    table = Table(data, place, (*_DATA_KEYS, *_FILE_KEYS, "rtol", "atol", "ignore"))
    content = _content(table, folder)
    if content is None:
        raise place.error("it does not say what to expect", "add `file`, `values` or `fill`")
    tolerances = (table.number("rtol", 0), table.number("atol", 0))
    return Expected(name, place, content, *tolerances, _byte_ranges(table, "ignore", folder))


def _optional_choice(table: Table, key: str, choices: list[str]) -> str | None:
    return table.choice(key, choices, "", "clk?-") if key in table else None


def _sampler(table: Table) -> model.SamplerSettings | None:
    if not any(key in table for key in _SAMPLER_KEYS):
        return None
    return model.SamplerSettings(
        table.flag("normalized"),
        table.choice("addressing", images.ADDRESSING, "clamp-to-edge", "clk?-address-"),
        table.choice("filter", images.FILTERS, "nearest", "clk?-filter-"),
    )


def _shape(table: Table) -> Sizes:
    extents = [key for key in _EXTENT_KEYS if key in table]
    given = [key for key in ("count", "shape", "size") if key in table] + extents[:1]
    if len(given) > 1:
        raise table.place.error(f"both `{given[0]}` and `{given[1]}` give its size", "keep one")
    if extents:
        table.require("width", "256")
        return tuple(map(table.size, extents))
    if not given or given == ["size"]:
        return ()
    value = table.get(given[0])
    sizes = value if type(value) is list else [value]
    return tuple(size_in(size, table.at(given[0])) for size in sizes)


def _content(table: Table, folder: Path) -> Content | None:
    given = [key for key in _CONTENT_KEYS if table.get(key, False) is not False]
    if len(given) > 1:
        raise table.place.error(f"both `{given[0]}` and `{given[1]}` give its content", "keep one")
    for key in _FILE_KEYS:
        if key in table and given != ["file"]:
            raise table.at(key).error("it says how to read a CSV file, so it needs `file`")
    match given[0] if given else None:
        case "value" | "fill" as key:
            return model.Fill(table.get(key))
        case "values":
            if not isinstance(table.get("values"), list):
                raise table.wrong("values", "a list", "`fill` gives every element one value")
            return model.LiteralValues(tuple(table.get("values")))
        case "range":
            inner = _details(table, "range", ("start", "step"), "{ start = 0, step = 1 }")
            step = inner.number("step")
            return model.Range(inner.number("start") or 0, 1 if step is None else step)
        case "random":
            example = "{ low = 0, high = 1, seed = 1 }"
            inner = _details(table, "random", ("low", "high", "seed"), example)
            seed = inner.whole("seed", 0, 0, 2**63 - 1) if "seed" in inner else None
            return model.Random(inner.number("low"), inner.number("high"), seed)
        case "file":
            column = str(table.get("column")) if "column" in table else None
            decimal = table.choice("decimal", ".,", ".") if "decimal" in table else None
            return model.File(table.path("file", folder), column, decimal)
        case "bytes":
            try:
                return model.LiteralBytes(bytes.fromhex(table.text("bytes")))
            except ValueError:
                raise table.wrong("bytes", "two hexadecimal digits for each byte") from None
        case "uninitialized":
            return model.Uninitialized() if table.flag("uninitialized") else None
        case "null":
            return model.Null() if table.flag("null") else None
        case "parent":
            return model.PartOf(table.text("parent"), table.whole("offset", 0, 0, 2**62))
    return None


def _details(table: Table, key: str, keys: tuple[str, ...], example: str) -> Table:
    value = {} if table.get(key) is True else table.get(key)
    if not isinstance(value, dict):
        raise table.wrong(key, f"true, or a table such as {example}")
    return Table(value, table.at(key), keys, {"min": "low", "max": "high"})


def _byte_ranges(table: Table, key: str, folder: Path) -> ByteRanges:
    value = table.get(key, [])
    if isinstance(value, str):
        return table.path(key, folder)
    pairs = value if isinstance(value, list) else [value]
    for pair in pairs:
        if not (isinstance(pair, list) and [type(n) for n in pair] == [int, int]) or not (
            0 <= pair[0] <= pair[1] < 1 << 62
        ):
            raise table.at(key).error(f"found {shown(pair)}, expected [start, end] in bytes")
    return tuple(map(tuple, value))
