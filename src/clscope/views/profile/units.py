"""Numbers that span many orders of magnitude, in three digits."""

from collections.abc import Sequence


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    for unit in units[:-1]:
        if abs(value) < 999.5:
            break
        value /= step
    else:
        unit = units[-1]
    is_whole = unit == units[0] and value == round(value)
    digits = 0 if is_whole or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{digits}f} {unit}".rstrip()


def seconds(value: float) -> str:
    return _scaled(value * 1e6, 1000, ("us", "ms", "s")) if value else "0"


def size(value: float) -> str:
    return _scaled(value, 1000, ("B", "kB", "MB", "GB", "TB", "PB"))


def count(value: float) -> str:
    return _scaled(round(value), 1000, ("", "k", "M", "G", "T", "P"))


def rate(amount: float, time: float) -> str:
    """Of bytes."""
    return f"{size(amount / time)}/s" if time and amount else "-"


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole else "-"


def extent(sizes: Sequence[int]) -> str:
    return " x ".join(map(str, sizes))
