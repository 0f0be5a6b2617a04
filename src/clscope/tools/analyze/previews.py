"""Sums up a variable's bytes for the page: its first values, a histogram, and a picture."""

import base64

import numpy as np

from clscope.sessions.data import encoding
from clscope.sessions.data.datatypes import Bytes, DataType
from clscope.sessions.outputs import saving
from clscope.sessions.plan.binding import BoundMemory
from clscope.tools.analyze.results import Preview

_HEAD_ELEMENTS, _BINS, _PICTURE_SIDE, _LONGEST_TEXT = 8, 40, 256, 160
_CHUNK = 1 << 20


def value_text(data: Bytes, type: DataType) -> str:
    def spelt(value: object) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {spelt(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return f"({', '.join(map(spelt, value))})"
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    text = spelt(encoding.decoded(data, type)) if len(data) >= type.size else ""
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "\N{HORIZONTAL ELLIPSIS}"


def preview(bound: BoundMemory, data: Bytes) -> Preview:
    type = bound.type
    count = min(len(data) // type.size, _HEAD_ELEMENTS if type.width == 1 else _HEAD_ELEMENTS // 2)
    head = tuple(value_text(data[n * type.size :], type) for n in range(count))
    if len(data) // type.size > count:
        head += ("\N{HORIZONTAL ELLIPSIS}",)
    if type.scalar is None or not count:
        return Preview(head)
    values = saving.as_array(bound, data)
    finite = values[np.isfinite(values)]
    facts = {"not finite": f"{values.size - finite.size:,}"} if finite.size < values.size else {}
    histogram: tuple[int, ...] = ()
    bounds = ("", "")
    if finite.size:
        low, high = float(finite.min()), float(finite.max())
        bounds = (f"{low:.6g}", f"{high:.6g}")
        with np.errstate(all="ignore"):
            mean = f"{finite.mean(dtype=np.float64):.6g}"
            facts = {"min": bounds[0], "mean": mean, "max": bounds[1], **facts}
            if low < high:
                # Each bin spans the same number of integers, or even data would look jagged.
                per_bin = -(-(high - low + 1) // _BINS) if values.dtype.kind != "f" else 0
                bins = int(-(-(high - low + 1) // per_bin)) if per_bin else _BINS
                step = per_bin or high / _BINS - low / _BINS
                counts = np.zeros(bins, np.intp)
                for part in np.array_split(finite, finite.size // _CHUNK + 1):
                    places = np.nan_to_num((part.astype(np.float64) - low) / step).clip(0, bins - 1)
                    counts += np.bincount(places.astype(np.intp), minlength=bins)
                histogram = tuple(counts.tolist())
    picture = ""
    if saving.can_be_pictured(bound):
        png = saving.picture(bound, data, _PICTURE_SIDE)
        picture = "data:image/png;base64," + base64.b64encode(png).decode()
    return Preview(head, facts, histogram, bounds, picture)
