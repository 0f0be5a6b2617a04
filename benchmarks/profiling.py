"""What profiling costs, over a run of clscope with no checks.

    python -m benchmarks.profiling [--rounds 3] [--photons 1e5]

The times are those that the programs measure around their launches, from a warm cache, so they
include the second runs that count.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import PROGRAMS, Runner, clscope, in_turns, table


def profiler(name, *flags):
    return Runner(name, [sys.executable, "-m", "clscope", "profile", "--no-config", *flags, "--"])


UNCHECKED = clscope("none")
RUNNERS = [
    UNCHECKED,
    profiler("sampling"),
    profiler("--counts", "--counts"),
    profiler("--gpu-model", "--gpu-model"),
]


def best(rounds, *command):
    """For each runner, the least of each time that the program prints, and of the whole run."""
    in_turns(RUNNERS, 1, *command)  # It fills the cache.
    return {
        name: {key: min(run.result[key] for run in runs) for key in runs[0].result}
        | {"whole run": min(run.seconds for run in runs)}
        for name, runs in in_turns(RUNNERS, rounds, *command).items()
    }


def compare(title, times, columns):
    """`columns` has, for each heading, the keys whose ratios it shows the geometric mean of."""
    base = times[UNCHECKED.name]
    rows = [
        [
            f"{name} / unchecked",
            *(
                f"{statistics.geometric_mean(own[key] / base[key] for key in keys):.2f}"
                for keys in columns.values()
            ),
        ]
        for name, own in times.items()
        if own is not base
    ]
    table([title, *columns], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--photons", default="1e5")
    options = parser.parse_args()
    print(__doc__.splitlines()[0], flush=True)
    whole = {"Whole run": ["whole run"]}

    times = best(options.rounds, sys.executable, PROGRAMS / "workloads.py", "--launches", "5")
    kernels = [key for key in times[UNCHECKED.name] if key != "whole run"]
    compare("Size usual", times, {key: [key] for key in kernels} | {"Mean": kernels} | whole)

    times = best(options.rounds, sys.executable, PROGRAMS / "photons.py", options.photons)
    compare(f"{options.photons} photons", times, {"Kernel": ["kernel_ms"]} | whole)

    with tempfile.TemporaryDirectory() as scratch:
        host = Path(scratch, "host")
        subprocess.run(["cc", "-O2", PROGRAMS / "host.c", "-o", host, "-lOpenCL"], check=True)
        times = best(options.rounds, host, "launches")
    compare("10,000 tiny launches", times, {"Launches": ["seconds"]} | whole)


if __name__ == "__main__":
    main()
