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
_COMMANDS = 10_000
"""In that program, and in the tiny launches from C."""


def ratio(plain, profiled):
    return profiled / plain


def per_command(plain, profiled):
    return f"{ratio(plain, profiled):.2f} ({(profiled - plain) / _COMMANDS * 1e6:+.1f} µs)"


def row(device, host, rounds):
    command = [sys.executable, "-m", "clscope", "profile", "--no-config", "--device", device.name]
    with devices.offering_only(device) as environment:
        runners = Runner("plain", [], environment), Runner("profiled", [*command, "--"])

        def times(rounds, *program):
            plain, profiled = map(best, in_turns(runners, rounds, *program).values())
            return {name: (plain[name], profiled[name]) for name in plain}

        algorithms = times(rounds, sys.executable, PROGRAMS / "algorithms")
        count = "1e8" if device.kind == "gpu" else "1e5"
        mcxcl = sys.executable, PROGRAMS / "photons.py"
        plain = subprocess.run([*mcxcl, "1e3"], env=os.environ | environment, capture_output=True)
        photons = "fails in a plain run"
        if plain.returncode == 0:
            photons = f"{ratio(*times(rounds, *mcxcl, count)['kernel_ms']):.2f}"
        launches = times(3 * rounds, host, "launches")["seconds"]
    tiny = algorithms.pop(_TINY)
    ratios = {name: ratio(*pair) for name, pair in algorithms.items()}
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.get)
    figures = f"{mean:.2f}", f"{ratios[worst]:.2f}", per_command(*tiny), per_command(*launches)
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
