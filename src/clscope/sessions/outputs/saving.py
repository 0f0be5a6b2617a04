"""Saves a trial's buffers and images, in files that a session can read again."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from clscope.errors import ClscopeError
from clscope.files import write_atomically
from clscope.sessions.data.datatypes import Array, Bytes
from clscope.sessions.file.images import ORDERS, PACKED
from clscope.sessions.file.tables import nearest
from clscope.sessions.plan.binding import BoundMemory
from clscope.sessions.plan.planning import Plan, Trial

SUFFIXES = (".npy", ".csv", ".bin", ".png")


def file_name(text: str) -> str:
    return re.sub(r"[^\w=.+-]+", "-", text.replace("\N{MULTIPLICATION SIGN}", "x"))[:100].strip(
        "-."
    )


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClscopeError(f"cannot make the folder {folder}: {error.strerror}") from None


def require_new(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if path.exists() and not force:
            raise ClscopeError(
                f"{path} already exists", "-f overwrites it; -o names another folder"
            )


def destinations(
    plan: Plan, folder: Path, wanted: Sequence[str]
) -> dict[tuple[int, str, str], Path]:
    """The path to save each output at, by the trial's index, the variable and the suffix.

    Each of `wanted` is a variable's name, with a suffix or without. With none, all outputs are
    saved.
    """
    known = dict.fromkeys(name for trial in plan.trials for name in trial.memory)
    requests = []
    for word in wanted:
        suffix = Path(word).suffix.lower() if word not in known else ""
        name = word[: len(word) - len(suffix)]
        if name not in known:
            raise ClscopeError(
                f"cannot save `{name}`: there is no such buffer", nearest(name, known)
            )
        if suffix not in ("", *SUFFIXES):
            raise ClscopeError(f"cannot save as {suffix}", f"choose from: {', '.join(SUFFIXES)}")
        requests.append((name, suffix or ".npy"))
    paths: dict[tuple[int, str, str], Path] = {}
    for trial in plan.trials:
        is_swept = sum(t.configuration is trial.configuration for t in plan.trials) > 1
        inner = file_name(trial.label if is_swept else trial.configuration.name)
        outputs = [(name, ".npy") for name, bound in trial.memory.items() if bound.is_output]
        for name, suffix in requests or outputs:
            if name not in trial.memory:
                continue
            if suffix == ".png" and not can_be_pictured(trial.memory[name]):
                hint = "give it `shape = [height, width]`, and one to four channels"
                raise ClscopeError(f"cannot save `{name}` as a picture", hint)
            path = folder / inner if len(plan.trials) > 1 else folder
            stem = file_name(name) or "buffer"
            while path / (stem + suffix) in paths.values():
                stem += "_"
            paths[trial.index, name, suffix] = path / (stem + suffix)
    return paths


def as_array(bound: BoundMemory, data: Bytes) -> Array:
    """Vectors gain an axis for their lanes, and structs are records."""
    type = bound.type
    array: Array = np.frombuffer(data[: len(data) - len(data) % type.size], type.numpy())
    array = array.reshape(*bound.shape, *array.shape[1:])
    return array[..., : type.length] if type.item else array


def can_be_pictured(bound: BoundMemory) -> bool:
    return len(bound.shape) == 2 and bound.type.scalar is not None and bound.type.width <= 4


def picture(bound: BoundMemory, data: Bytes, longest: int | None = None) -> bytes:
    """A PNG. Bytes, and fractions from 0 to 1, are kept; other values are stretched to fit."""
    from PIL import Image

    step = -(-max(bound.shape) // longest) if longest else 1
    values = as_array(bound, data)[::step, ::step]
    values = values.reshape(*values.shape[:2], -1)
    if values.dtype != np.uint8:
        finite = values[np.isfinite(values)].astype(np.float64)
        low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
        if values.dtype.kind == "f" and low >= 0 and high <= 1:
            low, high = 0, 1
        with np.errstate(all="ignore"):
            scaled = np.nan_to_num((values.astype(np.float64) - low) / ((high - low) or 1))
        values = np.rint(scaled.clip(0, 1) * 255).astype(np.uint8)
    lanes = "rgba"[: values.shape[2]]
    if bound.image_format and bound.image_format[1] not in PACKED:
        lanes = ORDERS[bound.image_format[0]][1]
    if len(lanes) > 1:
        colours = np.zeros((*values.shape[:2], 4 if "a" in lanes and not longest else 3), np.uint8)
        for index, lane in enumerate("rgba"[: colours.shape[2]]):
            colours[..., index] = values[..., lanes.index(lane)] if lane in lanes else 0
        values = colours
    stream = io.BytesIO()
    Image.fromarray(values[..., 0] if len(lanes) == 1 else values).save(stream, "PNG")
    return stream.getvalue()


def npy(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def _csv(bound: BoundMemory, data: Bytes) -> str:
    type = bound.type
    cells = np.hstack([type.view(data, field).astype(str) for field in type.fields])
    if type.width == 1 and len(bound.shape) > 1:
        cells = cells.reshape(-1, bound.shape[-1])
    rows = cells.tolist()
    if type.members:
        names = [field.label(n).lstrip(".") for field in type.fields for n in range(field.count)]
        rows.insert(0, names)
    return "".join(",".join(row) + "\n" for row in rows)


def save(trial: Trial, name: str, data: Bytes, path: Path) -> None:
    bound = trial.memory[name]
    make_folder(path.parent)
    match path.suffix:
        case ".npy":
            content: bytes | str = npy(as_array(bound, data))
        case ".csv":
            content = _csv(bound, data)
        case ".png":
            content = picture(bound, data)
        case _:
            content = data.tobytes()
    write_atomically(path, content)
