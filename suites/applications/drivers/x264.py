"""x264's OpenCL lookahead on a short clip. Every run must give the same stream.

The lookahead only estimates costs, and its CPU code searches for motion in another way. So their
streams differ, and are compared by their frame types, sizes and quality.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from suites.applications.comparison import compare, relative
from suites.applications.workspace import fresh_home, run

_WIDTH, _HEIGHT, _FRAMES = 176, 144, 6
_RUNS = 3
_KERNEL = "sum_inter_cost"
_FRAME = re.compile(r"frame= *\d+ QP=([\d.]+) NAL=\d Slice:(\w)")


@dataclass(frozen=True)
class Encoding:
    stream: bytes
    frame_types: str
    quantisers: list[float]


def write_clip(path: Path) -> None:
    """A pattern that drifts to the left, with a square that crosses it."""
    rows, columns = np.mgrid[:_HEIGHT, :_WIDTH]
    grey = bytes([128]) * (_WIDTH * _HEIGHT // 2)
    with path.open("wb") as clip:
        clip.write(f"YUV4MPEG2 W{_WIDTH} H{_HEIGHT} F10:1 C420\n".encode())
        for time in range(_FRAMES):
            luma = 128 + 90 * np.sin((columns + 2 * time) / 7) * np.cos(rows**2 / 900)
            luma[20 + 6 * time : 60 + 6 * time, 30 + 8 * time : 70 + 8 * time] = 235
            clip.write(b"FRAME\n" + luma.astype(np.uint8).tobytes() + grey)


def encode(options: str) -> Encoding:
    log = run(f"x264 {options} --threads 1 --verbose --output clip.264 clip.y4m")
    if "--opencl" in options and not is_accelerated(log):
        raise SystemExit(f"{log}\nx264 fell back to its CPU code")
    quantisers, types = zip(*_FRAME.findall(log), strict=True)
    return Encoding(Path("clip.264").read_bytes(), "".join(types), list(map(float, quantisers)))


def is_accelerated(log: str) -> bool:
    """If a call fails later, x264 only warns, and goes on without OpenCL."""
    has_failed = re.search(r"\[(warning|error)\]", log)
    return "OpenCL acceleration enabled" in log and not has_failed


def main() -> None:
    write_clip(Path("clip.y4m"))
    first = encode("--opencl")
    for number in range(2, _RUNS + 1):
        compare(f"run {number}", _KERNEL, list(encode("--opencl").stream), list(first.stream))
    cpu = encode("")
    types = [list(encoding.frame_types.encode()) for encoding in (first, cpu)]
    compare("frame types", _KERNEL, types[0], types[1])
    compare("quantisers", _KERNEL, first.quantisers, cpu.quantisers, tolerance=1)
    compare("size", _KERNEL, len(first.stream), len(cpu.stream), 0.01, relative)


if __name__ == "__main__":
    with fresh_home():
        main()
