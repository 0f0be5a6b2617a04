"""The JSON of `clscope devices --json`: writing it, and reading one device back from it."""

import re
from dataclasses import dataclass
from typing import Any

from clscope import records
from clscope.errors import ClscopeError
from clscope.results import documents
from clscope.settings import PropertyValue
from clscope.spelling import did_you_mean
from clscope.vendors.devices import Survey, family_of, matching
from clscope.vendors.queries import DEVICE_TYPES, OWN_KEYS, QUERIES

FORMAT = 1

_HOW_TO_SAVE = "save one with `clscope devices --json > FILE`, on the machine that has the device"
_LONGEST_TEXT = 1 << 16
_VERSION = re.compile(r"OpenCL( C)? ([1-9]\.[0-9])\b", re.IGNORECASE)


@dataclass(frozen=True)
class SavedDevice:
    name: str
    family: str
    kind: str
    platform: str
    model: str
    values: dict[str, PropertyValue]
    """By the names in `queries.QUERIES`."""
    is_complete: bool
    """False if it has no `properties`, which the first releases did not save."""


def to_document(survey: Survey) -> dict[str, Any]:
    unusable = [records.to_data(runtime) | {"reason": why} for runtime, why in survey.unusable]
    return {"format": FORMAT, "devices": records.to_data(survey.devices), "unusable": unusable}


def load(path: str, choice: str | None) -> SavedDevice:
    """The device that `choice` picks, as `--device` would; without one, the file's only device."""
    document = documents.plain_keys(documents.read_json(path), path)
    entries = document.get("devices")
    if not isinstance(entries, list):
        raise ClscopeError(f"{path} is not a list of devices", _HOW_TO_SAVE)
    documents.require_format(document.get("format", FORMAT), FORMAT, path)
    if not entries:
        raise ClscopeError(f"{path} lists no device", _HOW_TO_SAVE)
    devices = [device_from(entry, f"{path}: device {n}") for n, entry in enumerate(entries)]
    matches = devices if choice is None else matching(choice, devices)
    if len(matches) == 1:
        return matches[0]
    if choice is None:
        problem = f"{path} has {len(devices)} devices"
    else:
        problem = f"{'several devices' if matches else 'no devices'} in {path} match {choice!r}"
    listed = (f"{path}:{each.name} ({each.model})" for each in matches or devices)
    raise ClscopeError(problem, f"choose one after a colon: {', '.join(listed)}")


def device_from(entry: object, where: str) -> SavedDevice:
    if not isinstance(entry, dict):
        raise ClscopeError(f"{where} is {entry!r:.40}, but should be a table", _HOW_TO_SAVE)
    keys = {key.replace("-", "_"): item for key, item in documents.plain_keys(entry, where).items()}
    kind = str(keys.get("kind")).strip().lower()
    if kind not in (*DEVICE_TYPES, "other"):
        expected = ", ".join(DEVICE_TYPES)
        raise ClscopeError(f"{where}: `kind` is {keys.get('kind')!r:.40}, not one of {expected}")
    values = _properties(keys.get("properties", {}), where)
    for key, name in OWN_KEYS.items():
        if key in keys:
            values[name] = _value(name, keys[key], f"{where}: `{key}`")
    values["DEVICE_TYPE"] = DEVICE_TYPES.get(kind, 0)
    platform, model = (str(values.get(name, "")) for name in ("PLATFORM_NAME", "DEVICE_NAME"))
    family = family_of(platform)
    name = str(keys.get("name", family)).strip().casefold()
    return SavedDevice(name, family, kind, platform, model, values, "properties" in keys)


def _properties(table: object, where: str) -> dict[str, PropertyValue]:
    if not isinstance(table, dict):
        raise ClscopeError(f"{where}: `properties` is {table!r:.40}, but should be a table")
    values = {}
    for key, value in documents.plain_keys(table, where).items():
        name = key.upper().replace("-", "_").removeprefix("CL_")
        if name not in QUERIES:
            hint = did_you_mean(f"CL_{name}", (f"CL_{each}" for each in QUERIES))
            raise ClscopeError(f"{where}: `CL_{name:.80}` is not a property that is saved", hint)
        values[name] = _value(name, value, f"{where}: `CL_{name}`")
    return values


def _value(name: str, value: object, where: str) -> PropertyValue:
    """The value, if it fits the type of its query."""
    type = QUERIES[name].type
    if type == "text":
        return _text(value, where)
    if type in ("uint", "ulong"):
        return _number(value, type, where)
    if not isinstance(value, list):
        raise ClscopeError(f"{where} is {value!r:.40}, but should be a list")
    if type == "names":
        return tuple(_text(item, f"{where} has an item that") for item in value)
    return tuple(_number(item, type[:-1], f"{where} has an item that") for item in value)


def _text(value: object, where: str) -> str:
    if not isinstance(value, str) or "\0" in value or len(value) > _LONGEST_TEXT:
        raise ClscopeError(f"{where} is {value!r:.40}, but should be a line of text")
    # OpenCL prescribes how a version starts, up to the space that follows its number.
    if start := _VERSION.match(value):
        return f"OpenCL{' C' if start[1] else ''} {start[2]}{value[start.end() :] or ' '}"
    return value


def _number(value: object, type: str, where: str) -> int:
    bits = 32 if type == "uint" else 64
    if not isinstance(value, int) or not 0 <= value < 1 << bits:
        raise ClscopeError(f"{where} is {value!r:.40}, but should be a whole number of {bits} bits")
    return int(value)
