"""Numbers that span many orders of magnitude, in three digits."""

from collections.abc import Sequence


def _scaled(value: float, units: Sequence[str]) -> str:
    power = 0
    while abs(value) >= 999.5 and power < len(units) - 1:
        value, power = value / 1000, power + 1
    unit, is_whole = units[power], power == 0 and value == round(value)
    # Each threshold is where rounding would carry into a fourth digit.
    if is_whole or abs(value) >= 99.95:
        digits = 0
    elif abs(value) >= 9.995:
        digits = 1
    else:
        digits = 2
    return f"{value:,.{digits}f} {unit}".rstrip()


def seconds(value: float) -> str:
    return _scaled(value * 1e6, ("us", "ms", "s")) if value else "0"


def size(value: float) -> str:
    return _scaled(value, ("B", "kB", "MB", "GB", "TB", "PB"))


def count(value: float) -> str:
    return _scaled(round(value), ("", "k", "M", "G", "T", "P"))


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole else "-"


def extent(sizes: Sequence[int]) -> str:
    return " x ".join(map(str, sizes))
