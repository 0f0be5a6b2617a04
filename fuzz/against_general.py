"""Compares specialised code with general code, for the generators that have no model."""

import sys
from collections.abc import Callable

import numpy as np

from fuzz import adapter
from fuzz.launch import Launch
from fuzz.trials import VECTORISED, Trial


def difference(seed: int, source: str, launches: list[Launch], options: str = "") -> str | None:
    """After one fault, another may or may not show. So only their presence is compared."""
    expected = adapter.run(source, launches, Trial("general", "all", 1), options)
    for form in ("audited", "specialised", VECTORISED[seed % 2]):
        try:
            observed = adapter.run(source, launches, Trial(form, "all", 1 + seed % 3), options)
        except Exception as error:  # As a failed audit raises.
            return f"seed {seed}, {form}: {error!r}\n{source}"
        for number, (wanted, got) in enumerate(zip(expected, observed, strict=True), 1):
            same = all(map(np.array_equal, wanted.buffers, got.buffers))
            if bool(wanted.faults) != bool(got.faults) or not (same or wanted.faults):
                return (
                    f"seed {seed}, {form}, launch {number}: {wanted.faults}, {got.faults}\n{source}"
                )
    return None


def vector_difference(seed: int, source: str, launches: list[Launch]) -> str | None:
    """For a kernel with no race. It leaves that check out, as the exact one is never vectorised."""
    checks = ("memory", "uninitialized")[seed // 2 % 2]
    expected, observed = (
        adapter.run(source, launches, Trial(form, checks, 1))
        for form in ("general", VECTORISED[seed % 2])
    )
    for number, (wanted, got) in enumerate(zip(expected, observed, strict=True), 1):
        if wanted.faults != got.faults or not all(map(np.array_equal, wanted.buffers, got.buffers)):
            return f"seed {seed}, launch {number}: {wanted.faults}, {got.faults}\n{source}"
    return None


def main(difference_of: Callable[[int], str | None]) -> int:
    """The command's arguments are the first seed and a count."""
    first, count = map(int, sys.argv[1:])
    found = [text for seed in range(first, first + count) if (text := difference_of(seed))]
    print(*found, f"{count} kernels: clscope differs on {len(found)}", sep="\n")
    return int(bool(found))
