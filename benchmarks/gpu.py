"""What `check --device` costs, beside the same programs unchecked on that device.

python -m benchmarks.gpu [--device NAME] [PART ...]

The device must be the first that its runtime offers.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.checking import ALGORITHMS, PHOTONS, WORKLOADS
from benchmarks.measuring import best, clscope, in_turns, measure, ratios, runtime, table
from clscope.vendors import devices


class Bench:
    def __init__(self, device, scratch):
        self.scratch, self.findings = scratch, scratch / "findings.json"
        self.unchecked = runtime("unchecked", device.runtime.library, scratch)
        flags = "--device", device.name, "--json", str(self.findings)
        self.checked = {checks: clscope(checks, *flags) for checks in ("memory", "all")}

    def times(self, *command):
        """Unchecked, and by the checks that were on."""
        runs = in_turns([self.unchecked, *self.checked.values()], 1, *command)
        self.require_no_fallback()
        base, *others = map(best, runs.values())
        return base, dict(zip(self.checked, others, strict=True))

    def require_no_fallback(self):
        if fallbacks := json.loads(self.findings.read_text())["fallbacks"]:
            sys.exit(f"some launches ran on the CPU: {fallbacks}")


def kernels(bench):
    """The eight kernels and a scatter, at sizes that fill a GPU, timed by their events."""
    base, checked = bench.times(*WORKLOADS, "--size", "gpu")
    rows = [["Unchecked, ms", *(f"{1000 * seconds:.2f}" for seconds in base.values()), ""]]
    rows += [[f"`{checks}`", *ratios(times, base)] for checks, times in checked.items()]
    table(["", *base, "Mean"], rows)


def algorithms(bench):
    """Ordinary algorithms: the sum of their launches' times on the device."""
    _algorithms(bench, "--events")


def waiting(bench):
    """The same algorithms, timed by the host. On a GPU, that is mostly fixed costs."""
    _algorithms(bench)


def _algorithms(bench, *options):
    base, checked = bench.times(*ALGORITHMS, *options)
    columns = [{name: times[name] / base[name] for name in base} for times in checked.values()]
    rows = [
        [name, f"{1000 * base[name]:.3f}", *(f"{column[name]:.1f}" for column in columns)]
        for name in base
    ]
    for title, summary in (("Mean", statistics.geometric_mean), ("Worst", max)):
        rows.append([title, "", *(f"{summary(column.values()):.1f}" for column in columns)])
    table(["Algorithm", "Unchecked, ms", *(f"`{checks}`" for checks in checked)], rows)


def photons(bench):
    """mcxcl with 1e8 photons. The caches of clscope and of NVIDIA's compiler start empty."""
    rows = []
    for runner in (bench.unchecked, *bench.checked.values()):
        cache = str(bench.scratch / f"cache of {runner.name}")
        runner = runner.using(CLSCOPE_CACHE=cache, CUDA_CACHE_PATH=f"{cache}, NVIDIA")
        cold, warm = (measure(runner, *PHOTONS, "1e8") for _ in range(2))
        kernel, absorbed = (cold.result[key] for key in ("kernel_ms", "absorbed"))
        times = kernel / 1000, warm.result["kernel_ms"] / 1000, cold.seconds, warm.seconds
        rows.append([runner.name, f"{absorbed:.4f}", *(f"{each:.2f}" for each in times)])
    bench.require_no_fallback()
    table(["1e8 photons", "Absorbed", "Kernel, s", "Again", "Whole run, s", "Again"], rows)


def main():
    parts = {part.__name__: part for part in (kernels, algorithms, waiting, photons)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="gpu")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(parts)}")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    device = devices.find(options.device)
    print(f"{device.model}, driver {device.driver}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts or parts:
            print(parts[name].__doc__, flush=True)
            parts[name](Bench(device, Path(scratch)))


if __name__ == "__main__":
    main()
