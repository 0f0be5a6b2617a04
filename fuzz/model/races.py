"""Finds races in a log of the accesses to shared memory."""

import math
from typing import NamedTuple

import numpy as np

from fuzz.model import Mask, Values


class Access(NamedTuple):
    """One access in the source, as made by many work-items at once."""

    line: int
    action: str
    """"read", "write" or "atomic"."""
    size: int
    addresses: Values
    """For each work-item, where each of its runs of `size` bytes starts."""
    items: Values
    groups: Values
    phases: Values
    """How many barriers for this kind of memory each work-item had passed."""


def racing_lines(log: list[Access]) -> set[int]:
    """The lines that take part in any race. `log` holds the accesses to one buffer or variable."""
    actions = {access.action for access in log}
    if actions in ({"read"}, {"atomic"}):
        return set()
    unit = math.gcd(*(access.size for access in log))
    spans = [
        access.addresses[:, :, None] // unit + np.arange(access.size // unit) for access in log
    ]
    cells = np.concatenate([span.ravel() for span in spans])
    cells -= cells.min()

    def for_each_cell(values: list[Values]) -> Values:
        pairs = zip(values, spans, strict=True)
        return np.concatenate([value.repeat(span[0].size) for value, span in pairs])

    items = for_each_cell([access.items for access in log])
    if not _is_shared(cells, items).any():
        return set()
    counts = [span.size for span in spans]
    writes = np.repeat([access.action != "read" for access in log], counts)
    is_plain = np.repeat([access.action != "atomic" for access in log], counts)

    def conflicts(keys: Values, parties: Values) -> Mask:
        return _is_shared(keys, parties) & _any(keys, writes) & _any(keys, is_plain)

    # Nothing orders two groups. Within one, only the accesses of the same phase are unordered.
    phases = for_each_cell([access.phases for access in log])
    _, in_phase = np.unique(cells * (phases.max() + 1) + phases, return_inverse=True)
    racing = conflicts(cells, for_each_cell([access.groups for access in log]))
    racing |= conflicts(in_phase, items)
    return set(np.repeat([access.line for access in log], counts)[racing].tolist())


def _any(keys: Values, flags: Mask) -> Mask:
    """For each entry, whether any entry with its key has the flag."""
    table = np.zeros(keys.max() + 1, bool)
    table[keys[flags]] = True
    return table[keys]


def _is_shared(keys: Values, parties: Values) -> Mask:
    """For each entry, whether the entries with its key come from more than one party."""
    one_of_them = np.empty(keys.max() + 1, parties.dtype)
    one_of_them[keys] = parties
    return _any(keys, one_of_them[keys] != parties)
