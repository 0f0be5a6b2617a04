"""The JSON file of a profile."""

import json
import math
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from clscope import records
from clscope.errors import ClscopeError
from clscope.files import StrPath
from clscope.profiles.model import Profile, SampledInstruction
from clscope.results import documents

FORMAT = 1
KIND = "profile"
_MAX_NUMBER = 1 << 80
_INSTRUCTION_DEFAULTS = {field.name: field.default for field in fields(SampledInstruction)}


def to_json(profile: Profile) -> str:
    data = {"format": FORMAT, "kind": KIND} | records.to_data(profile)
    for function in data["functions"]:
        # Instructions are most of the file, and most of their fields are empty.
        function["instructions"] = [
            {key: value for key, value in each.items() if value != _INSTRUCTION_DEFAULTS[key]}
            for each in function["instructions"]
        ]
    return json.dumps(data, separators=(",", ":")) + "\n"


def from_data(data: dict[str, Any], path: StrPath) -> Profile:
    if data.get("kind") != KIND:
        raise ClscopeError(
            f"{path} holds no profile", "save one with --json of clscope profile or clscope gmon"
        )
    documents.require_format(data.get("format"), FORMAT, path)
    try:
        profile = records.from_data(Profile, data)
    except records.RecordError as error:
        raise ClscopeError(f"{path}: {error.message}") from None
    if inconsistency := next(_inconsistencies(profile), None):
        raise ClscopeError(f"{path} is not a sound profile: {inconsistency}")
    return profile


def load(path: StrPath) -> Profile:
    return from_data(documents.read_json(path), path)


def _inconsistencies(profile: Profile) -> Iterator[str]:
    if not all(math.isfinite(number) for number in _numbers(profile)):
        yield "a number is negative, or too large"
    if sum(function.samples for function in profile.functions) != profile.total_samples:
        yield "the samples of its functions do not add up to total_samples"
    accesses = (
        each for kernel in profile.kernels if kernel.warps for each in kernel.warps.accesses
    )
    if not all(each.space in ("global", "local") for each in accesses):
        yield "the GPU model has an access to neither global nor local memory"
    count = len(profile.functions)
    if not all(0 <= call.caller < count and 0 <= call.callee < count for call in profile.calls):
        yield "a call names a function that is not there"
    for function in profile.functions:
        ranks = (function.spread.least_rank, function.spread.most_rank) if function.spread else ()
        if not all(0 <= rank < len(profile.ranks) for rank in ranks):
            yield f"the spread of {function.name} names a rank that is not there"


def _numbers(value: object) -> Iterator[float]:
    """Every number in a record, as infinity if it is out of range."""
    if isinstance(value, int | float):
        yield value if 0 <= value < _MAX_NUMBER else math.inf
    elif isinstance(value, tuple):
        for item in value:
            yield from _numbers(item)
    elif isinstance(value, dict):
        yield from _numbers(tuple(value.values()))
    elif hasattr(value, "__dataclass_fields__"):
        yield from _numbers(tuple(vars(value).values()))
