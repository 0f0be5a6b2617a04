"""The folder of a job: each distinct content is made once, and kept in one file."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from clscope.errors import ClscopeError
from clscope.sessions.data import contents
from clscope.sessions.data.datatypes import Bytes
from clscope.sessions.file import model

Stored = tuple[str | None, int, tuple[int, ...]]
"""The file, or None for zeros; the size; and the shape that the content came in."""
Runs = tuple[tuple[int, int, int, int], ...]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._made: dict[tuple[object, ...], tuple[object, Stored]] = {}

    def put(self, data: bytes | Bytes) -> str:
        view = data if isinstance(data, bytes) else data.data
        name = f"{hashlib.sha256(view).hexdigest()[:32]}.bin"
        try:
            if not (self.folder / name).exists():
                (self.folder / name).write_bytes(view)
        except OSError as error:
            hint = "set TMPDIR to a folder with more room"
            raise ClscopeError(f"cannot write in {self.folder}: {error.strerror}", hint) from None
        return name

    def load(self, file: str | None, size: int) -> Bytes:
        return np.fromfile(self.folder / file, np.uint8) if file else np.zeros(size, np.uint8)

    def content(self, content: model.Content | None, request: contents.ContentsRequest) -> Stored:
        if request.size and (content is None or isinstance(content, model.Uninitialized)):
            return None, request.size, ()
        key = (id(content), replace(request, place=model.SessionPlace("")))
        if key not in self._made:
            try:
                data, shape = contents.make(content, request)
            except MemoryError:
                raise request.place.error("there is not enough memory for it") from None
            # The content is kept so that no other takes its id.
            self._made[key] = content, (self.put(data) if data.any() else None, len(data), shape)
        return self._made[key][1]

    def runs(self, variable: model.SessionVariable, size: int) -> Runs | None:
        """The initialized bytes, as `job.MemoryBlock.runs`.

        Evenly spaced ranges, such as those between the padding of structs, make one series.
        """
        if isinstance(variable.content, model.Uninitialized):
            return ()
        if not variable.unset:
            return None
        unset = contents.mask_of(variable.unset, size, variable.place.at("unset"))
        series: list[list[int]] = []
        for start, end in contents.ranges_of(~unset).tolist():
            if series and series[-1][1] == end - start:
                first, _, stride, count = series[-1]
                if count == 1 or start == first + stride * count:
                    series[-1][2:] = [start - first if count == 1 else stride, count + 1]
                    continue
            series.append([start, end - start, end - start, 1])
        return tuple((first, length, stride, count) for first, length, stride, count in series)
