"""Edge detection on regions of padded byte images."""

import numpy as np
from harness import Device, Workload, round_up


def prepare(device: Device, rng: np.random.Generator) -> Workload:
    height, width, rows, columns, top, left, frames = 1088, 1984, 1070, 1910, 5, 7, 6
    video = rng.integers(0, 256, (frames, height, width, 3), np.uint8)
    corner = top * width + left
    colours = [(device.upload(frame), 3 * width, 3 * corner) for frame in video]
    grey, out = [(device.empty(height * width), width, corner) for _ in range(2)]
    items = round_up(columns, 32), round_up(rows, 8)
    to_grey, sobel = map(device.kernel, ("to_grey", "sobel"))

    def run() -> None:
        for colour in colours:
            to_grey(items, None, *colour, *grey, rows, columns)
            sobel(items, None, *grey, *out, rows, columns)

    def is_right() -> bool:
        region = np.s_[top : top + rows, left : left + columns]
        p = np.pad((video[-1][region] @ np.int32([77, 150, 29]) + 128) >> 8, 1, mode="edge")
        dx, dy = p[:, 2:] - p[:, :-2], p[2:] - p[:-2]
        across, down = dx[:-2] + 2 * dx[1:-1] + dx[2:], dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:]
        expected = np.minimum((abs(across) + abs(down)) // 4, 255)
        return np.array_equal(device.read(out[0], np.uint8, height, width)[region], expected)

    return Workload(run, is_right)
