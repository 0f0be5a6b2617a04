"""The records of one gmon.out file: GNU's tagged format (sys/gmon_out.h), 4.4BSD's or old BSD's.

A file does not say how wide its addresses are, so the program must.
"""

import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clscope.charsets import decode_bytewise
from clscope.errors import ClscopeError

COOKIE = b"gmon"
MAX_BYTES = 1 << 30
MAX_HISTOGRAMS = 4096

_HEADER_BYTES = 20
_HISTOGRAM, _ARC, _BLOCK_COUNTS = 0, 1, 2
_SHARED_OBJECT_VERSION = 0x1FFFF
_BSD44_VERSION = 0x00051879
_SCALE_ONE = 1 << 16
_WIDEST_SCALED_BIN = 32
_RUN_AGAIN = "a program writes it on a normal exit: run it again, and check that the disk has room"

Addresses = NDArray[np.uint64]


class BadGmon(ClscopeError):
    """A gmon.out file that cannot be read, or is not this program's."""


@dataclass(frozen=True)
class Geometry:
    """Which addresses a histogram's bins stand for."""

    low: int
    high: int
    bins: int

    def starts(self, bins: NDArray[np.intp]) -> Addresses:
        """The first address of each bin.

        The C library does not cut the range evenly. It gives profil() a 16-bit scale, worked out in
        single precision, and a sample goes to bin ((pc - low) / 2 * scale) >> 16. Other widths of
        bin come from other writers, which do cut evenly.
        """
        size = self.high - self.low
        if 2 * self.bins <= size <= _WIDEST_SCALED_BIN * self.bins:
            scale = int(np.float32(2 * self.bins) / np.float32(size) * _SCALE_ONE)
            offsets = 2 * -(-bins.astype(np.int64) * _SCALE_ONE // scale)
        else:
            offsets = np.ceil(bins * (size / self.bins))
        return offsets.astype(np.uint64) + np.uint64(self.low)

    def spans(self, bins: NDArray[np.intp]) -> tuple[Addresses, Addresses]:
        """The first address of each bin, and the one after its last."""
        return self.starts(bins), self.starts(bins + 1)


@dataclass
class Gmon:
    histograms: list[tuple[Geometry, NDArray[np.uint16]]] = field(default_factory=list)
    rate: int = 0
    """Samples for each `unit`. 0 if the file does not say."""
    unit: str = "seconds"
    callers: Addresses = field(default_factory=lambda: np.empty(0, np.uint64))
    callees: Addresses = field(default_factory=lambda: np.empty(0, np.uint64))
    counts: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    has_block_counts: bool = False


def read(path: Path, bits: int, endian: str) -> Gmon:
    try:
        with path.open("rb") as stream:
            size = path.stat().st_size
            # A pipe has no size.
            data = stream.read(MAX_BYTES + 1 if size == 0 else size) if size <= MAX_BYTES else b""
    except OSError as error:
        raise BadGmon(f"cannot read {path}: {error.strerror}") from None
    if max(size, len(data)) > MAX_BYTES:
        raise BadGmon(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB")
    return parse(data, str(path), bits, endian)


def parse(data: bytes, name: str, bits: int, endian: str) -> Gmon:
    """`endian` is "<" or ">"."""
    if not data:
        raise BadGmon(f"{name} is empty", _RUN_AGAIN)
    if data.startswith(b"\x7fELF"):
        raise BadGmon(f"{name} is a program, not a gmon file", "write: clscope gmon PROGRAM GMON")
    try:
        return _Parser(data, name, bits, endian).parse()
    except BadGmon:
        for other in ((b, e) for b in (64, 32) for e in "<>" if (b, e) != (bits, endian)):
            try:
                _Parser(data, name, *other).parse()
            except BadGmon:
                continue
            raise BadGmon(
                f"{name} does not belong to this program: it comes from a {_kind(*other)} one, "
                f"and this is {_kind(bits, endian)}",
                "name the program that wrote it",
            ) from None
        raise


def _kind(bits: int, endian: str) -> str:
    return f"{bits}-bit {'little' if endian == '<' else 'big'}-endian"


class _Parser:
    def __init__(self, data: bytes, name: str, bits: int, endian: str) -> None:
        self._data = data
        self._name = name
        self._endian = endian
        self._word = bits // 8
        self._position = 0
        self._gmon = Gmon()

    def parse(self) -> Gmon:
        if COOKIE.startswith(self._data[:4]):
            self._gnu()
        else:
            self._bsd()
        return self._gmon

    def _take(self, size: int, what: str) -> int:
        """Moves past `size` bytes, and returns where they start. `what` names them in the error."""
        start, self._position = self._position, self._position + size
        if self._position > len(self._data):
            raise BadGmon(
                f"{self._name} is truncated: it ends after {len(self._data)} bytes, "
                f"in {what} that would end at byte {self._position}",
                _RUN_AGAIN,
            )
        return start

    def _numbers(self, layout: str, what: str) -> tuple[int, ...]:
        """In `layout`, P is an address."""
        record = struct.Struct(self._endian + layout.replace("P", "Q" if self._word == 8 else "I"))
        return record.unpack_from(self._data, self._take(record.size, what))

    def _damaged(self, why: str) -> BadGmon:
        return BadGmon(f"{self._name} is damaged: {why}", _RUN_AGAIN)

    def _gnu(self) -> None:
        (version,) = self._numbers("4xI12x", "the header")
        if version == _SHARED_OBJECT_VERSION:
            raise BadGmon(
                f"{self._name} is the profile of a shared library, from LD_PROFILE",
                "clscope does not read those: use sprof",
            )
        if version != 1:
            raise BadGmon(f"{self._name} has gmon version {version}; only version 1 is known")
        if len(self._data) == _HEADER_BYTES:
            raise BadGmon(f"{self._name} is truncated: it holds only a header", _RUN_AGAIN)
        arcs = []
        while self._position < len(self._data):
            tag = self._data[self._position]
            if tag == _HISTOGRAM:
                self._gnu_histogram()
            elif tag == _ARC:
                arcs.append(self._gnu_arcs())
            elif tag == _BLOCK_COUNTS:
                (count,) = self._numbers("xI", "a record of block counts")
                self._take(2 * self._word * count, "a record of block counts")
                self._gmon.has_block_counts = True
            else:
                raise self._damaged(f"byte {self._position} starts no known record (tag {tag})")
        if arcs:
            self._keep_arcs(arcs[0] if len(arcs) == 1 else np.concatenate(arcs))

    def _gnu_histogram(self) -> None:
        low, high, bins, rate = self._numbers("xPPII", "the header of a histogram")
        start = self._take(16, "the header of a histogram")
        unit = decode_bytewise(self._data[start : start + 15].partition(b"\0")[0]) or "seconds"
        gmon = self._gmon
        if gmon.histograms and (rate, unit) != (gmon.rate, gmon.unit):
            raise self._damaged("its histograms have different sampling rates")
        gmon.rate, gmon.unit = rate, unit
        self._histogram(low, high, bins)

    def _histogram(self, low: int, high: int, bins: int) -> None:
        if bins and (high <= low or high - low > 1 << 40):
            raise self._damaged(f"its histogram covers {low:#x} to {high:#x}")
        if len(self._gmon.histograms) == MAX_HISTOGRAMS:
            raise BadGmon(f"{self._name} has more than the limit of {MAX_HISTOGRAMS} histograms")
        start = self._take(2 * bins, "the histogram")
        if bins:
            counts = np.frombuffer(self._data, f"{self._endian}u2", bins, start)
            self._gmon.histograms.append((Geometry(low, high, bins), counts))

    def _arc_type(self, *, has_tag: bool, count_size: int) -> np.dtype[np.void]:
        address = f"{self._endian}u{self._word}"
        tag = [("tag", "u1")] if has_tag else []
        count = f"{self._endian}u{count_size}"
        return np.dtype([*tag, ("caller", address), ("callee", address), ("count", count)])

    def _gnu_arcs(self) -> NDArray[np.void]:
        """A run of arc records. Looks ahead by doubling, so that short runs stay cheap."""
        record = self._arc_type(has_tag=True, count_size=4)
        start, count, step = self._take(record.itemsize, "a call record"), 1, 1024
        most = (len(self._data) - start) // record.itemsize
        while count < most:
            stop = min(count + step, most)
            tags = self._data[self._position : start + stop * record.itemsize : record.itemsize]
            run = len(tags) - len(tags.lstrip(bytes([_ARC])))
            count += run
            self._position += run * record.itemsize
            if run < len(tags):
                break
            step *= 2
        return np.frombuffer(self._data, record, count, start)

    def _keep_arcs(self, arcs: NDArray[np.void]) -> None:
        self._gmon.callers = arcs["caller"].astype(np.uint64)
        self._gmon.callees = arcs["callee"].astype(np.uint64)
        self._gmon.counts = arcs["count"].astype(np.uint64)

    def _bsd(self) -> None:
        not_gmon = BadGmon(
            f"{self._name} is not a gmon file: it starts with {self._data[:12]!r}",
            "a program that is compiled and linked with -pg writes gmon.out as it exits",
        )
        if len(self._data) < 2 * self._word + 8:
            raise not_gmon
        low, high, end, version = self._numbers("PPII", "the header")
        if version == _BSD44_VERSION:
            (self._gmon.rate,) = self._numbers("I12x", "the header")
        else:
            # The old format has no magic number, so it must at least make sense.
            self._position -= 4
            if not 0 < end - self._position <= 2 * (high - low) < 1 << 31:
                raise not_gmon
            if end > len(self._data) and self._data[:64].isascii() and 0 not in self._data[:64]:
                raise not_gmon
        if end < self._position:
            raise self._damaged("its histogram is shorter than its header")
        self._histogram(low, high, (end - self._position) // 2)
        record = self._arc_type(has_tag=False, count_size=self._word)
        # Rounded up, so that `_take` reports a last record that is cut short.
        count = -((self._position - len(self._data)) // record.itemsize)
        start = self._take(count * record.itemsize, "a call record")
        self._keep_arcs(np.frombuffer(self._data, record, count, start))
