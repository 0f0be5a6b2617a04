"""What `profile --device` costs, over a plain run on the same device.

    python -m benchmarks.real_profiling [--rounds 3] [--host PROGRAM] [DEVICE ...]

The times are those that the programs measure by the host's clock, the best of each.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import PROGRAMS, Runner, best, in_turns, table
from clscope.vendors import devices

_TINY = "chatty"
"""A launch of 64 work-items and a blocking read, 5,000 times, from Python."""


def row(device, host, rounds):
    command = [sys.executable, "-m", "clscope", "profile", "--no-config", "--device", device.name]
    with devices.offering_only(device) as environment:
        runners = Runner("plain", [], environment), Runner("profiled", [*command, "--"])

        def ratios(rounds, *program):
            plain, profiled = map(best, in_turns(runners, rounds, *program).values())
            return {name: profiled[name] / plain[name] for name in plain}

        algorithms = ratios(rounds, sys.executable, PROGRAMS / "algorithms")
        count = "1e8" if device.kind == "gpu" else "1e5"
        mcxcl = sys.executable, PROGRAMS / "photons.py"
        plain = subprocess.run([*mcxcl, "1e3"], env=os.environ | environment, capture_output=True)
        photons = "fails in a plain run"
        if plain.returncode == 0:
            photons = f"{ratios(rounds, *mcxcl, count)['kernel_ms']:.2f}"
        launches = ratios(3 * rounds, host, "launches")["seconds"]
    tiny, worst = algorithms.pop(_TINY), max(algorithms, key=algorithms.get)
    mean = statistics.geometric_mean(algorithms.values())
    figures = [f"{each:.2f}" for each in (mean, algorithms[worst], tiny, launches)]
    return [f"{device.name} ({device.model})", photons, *figures, worst]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--host", help="programs/host.c, built, for a machine with no compiler")
    parser.add_argument("devices", nargs="*", metavar="DEVICE", default=["pocl", "intel"])
    options = parser.parse_args()
    print(__doc__.splitlines()[0], flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        host = options.host or Path(scratch, "host")
        if not options.host:
            subprocess.run(["cc", "-O2", PROGRAMS / "host.c", "-o", host, "-lOpenCL"], check=True)
        rows = [row(devices.find(name), host, options.rounds) for name in options.devices]
    cases = "Photons", "Algorithms", "Worst", "Launch and read", "Tiny launches"
    table(["Device", *cases, "The worst is"], rows)


if __name__ == "__main__":
    main()
