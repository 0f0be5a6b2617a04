"""Sums many ranks' gmon files of a large program, with clscope and with GNU gprof.

    python -m benchmarks.gmon [--functions 10000] [--ranks 1000]

The program is generated, built with -pg and run once. Each rank is that run's file with samples
of its own, so all ranks have the same calls. The default sizes need about 1 GB in $TMPDIR.
"""

import argparse
import array
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FUNCTIONS_IN_A_FILE = 250
SAMPLES_IN_A_RANK = 3000
HOT_BINS = 5000
HISTOGRAM_OFFSET = 61
"""In a 64-bit file: after its header, a tag and the histogram's header."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def build_program(folder: Path, count: int) -> None:
    """A binary tree of calls, whose functions also share a hundred helpers."""
    declarations = "".join(f"void f{n}(int);\n" for n in range(count))
    (folder / "all.h").write_text(f"extern volatile long sink;\n{declarations}")
    (folder / "main.c").write_text('#include "all.h"\nvolatile long sink;\nint main() { f0(1); }\n')
    for first in range(0, count, FUNCTIONS_IN_A_FILE):
        text = '#include "all.h"\n'
        for n in range(first, min(first + FUNCTIONS_IN_A_FILE, count)):
            calls = "".join(f" f{child}(1);" for child in (2 * n + 1, 2 * n + 2) if child < count)
            helper = count - 1 - n % min(100, count)
            text += (
                f"void f{n}(int deep)\n{{\n    for (int i = 0; i < {20 + n % 50}; i++)\n"
                f"        sink += i ^ {n};\n    if (deep) {{{calls} f{helper}(0); }}\n}}\n"
            )
        (folder / f"part{first}.c").write_text(text)
    sources = sorted(path.name for path in folder.glob("*.c"))
    subprocess.run(["cc", "-g", "-pg", *sources, "-o", "app"], cwd=folder, check=True)
    subprocess.run(["./app"], cwd=folder, check=True)


def write_ranks(folder: Path, count: int) -> list[str]:
    run = (folder / "gmon.out").read_bytes()
    (bins,) = struct.unpack_from("=I", run, HISTOGRAM_OFFSET - 24)
    chance = random.Random(1)
    hot = chance.sample(range(bins // 4, bins), min(HOT_BINS, bins // 2))
    weights = [1 / place for place in range(1, len(hot) + 1)]
    names = [f"gmon.out.{rank}" for rank in range(count)]
    for name in names:
        histogram = array.array("H", bytes(2 * bins))
        for index in chance.choices(hot, weights, k=SAMPLES_IN_A_RANK):
            histogram[index] += 1
        parts = run[:HISTOGRAM_OFFSET], histogram.tobytes(), run[HISTOGRAM_OFFSET + 2 * bins :]
        (folder / name).write_bytes(b"".join(parts))
    return names


def measure(command: list[str], folder: Path, repeats: int) -> Cost:
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command[0]} failed with status {process.returncode}")
        cpu = usage.ru_utime + usage.ru_stime
        costs.append(Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024))
    return min(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--functions", type=int, default=10_000)
    parser.add_argument("--ranks", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest is reported")
    arguments = parser.parse_args()
    clscope = [sys.executable, "-m", "clscope", "gmon", "app"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build_program(folder, arguments.functions)
        ranks = write_ranks(folder, arguments.ranks)
        few = ranks[: max(len(ranks) // 10, 1)]
        commands = {
            f"gprof -b, {len(ranks)} files": ["gprof", "-b", "app", *ranks],
            f"clscope gmon, {len(ranks)} files": [*clscope, *ranks],
            f"clscope gmon, {len(few)} files": [*clscope, *few],
            f"clscope gmon --json, {len(ranks)} files": [*clscope, *ranks, "--json", "all.json"],
        }
        costs = {name: measure(each, folder, arguments.repeats) for name, each in commands.items()}
    peer = next(iter(costs.values()))
    print(f"| {arguments.functions} functions | Time | CPU time | Against gprof | Peak memory |")
    print("|---|---|---|---|---|")
    for name, cost in costs.items():
        print(
            f"| {name} | {cost.seconds:.2f} s | {cost.cpu_seconds:.2f} s "
            f"| {cost.seconds / peer.seconds:.2f} | {cost.megabytes:.0f} MiB |"
        )


if __name__ == "__main__":
    main()
