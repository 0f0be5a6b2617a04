"""Lists work-items so that those that are alike share a line."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .device import DebuggedLaunch, RunningItem

_MOST_RUNS = 6
_MOST_IN_ONE_COLUMN = 16
_WIDTH = 80


def name_items(launch: DebuggedLaunch, items: Sequence[RunningItem]) -> str:
    """Such as "(0) to (3), (8)", or "(0), (2), ... (62)" if they are evenly spaced."""
    names = [launch.brief(item.global_id) for item in items]
    gaps = {items[at].number - items[at - 1].number for at in range(1, len(items))}
    if len(items) > _MOST_RUNS and len(gaps) == 1 and gaps != {1}:
        return f"{names[0]}, {names[1]}, ... {names[-1]}"
    runs: list[list[str]] = []
    for at, name in enumerate(names):
        if at and items[at].number == items[at - 1].number + 1:
            runs[-1][1:] = [name]
        else:
            runs.append([name])
    parts = [" to ".join(run) for run in runs]
    return ", ".join(parts if len(parts) <= _MOST_RUNS else [*parts[: _MOST_RUNS - 1], "..."])


def fold(
    launch: DebuggedLaunch, rows: Iterable[tuple[RunningItem, str]], shown: RunningItem | None
) -> str:
    """A table with a row for each distinct text: how many work-items have it, and which.

    `*` marks the row of `shown`.
    """
    alike: dict[str, list[RunningItem]] = {}
    for item, text in rows:
        alike.setdefault(text, []).append(item)
    names = {text: name_items(launch, items) for text, items in alike.items()}
    width = max(map(len, names.values()))
    cells = [
        f"{'*' if shown in items else ' '} {len(items):4}  {names[text]:{width}}  {text}"
        for text, items in alike.items()
    ]
    widest = max(map(len, cells)) + 2
    across = max(1, _WIDTH // widest) if len(cells) > _MOST_IN_ONE_COLUMN else 1
    return "".join(
        "".join(cell.ljust(widest) for cell in cells[at : at + across]).rstrip() + "\n"
        for at in range(0, len(cells), across)
    )
