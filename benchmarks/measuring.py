"""Runs a program on clscope or on a peer, and measures it."""

import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


@dataclass
class Runner:
    name: str
    wrapper: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)

    def using(self, **environment):
        return Runner(self.name, self.wrapper, self.environment | environment)


@dataclass
class Measured:
    result: dict
    """The JSON on the last line of the program's output."""
    seconds: float
    device_megabytes: float
    """The peak resident memory of clscope's device."""


def clscope(checks, *flags):
    command = [sys.executable, "-m", "clscope", "check", "--no-config", "--checks", checks, *flags]
    return Runner(f"clscope {checks}", [*command, "--"])


def runtime(name, library, scratch):
    folder = scratch / name
    folder.mkdir(exist_ok=True)
    (folder / "only.icd").write_text(f"{library}\n")
    return Runner(name, [], {"OCL_ICD_VENDORS": str(folder)})


def pocl(scratch):
    registered = Path("/etc/OpenCL/vendors/pocl.icd")
    if not registered.exists():
        sys.exit("the benchmarks compare with PoCL: install pocl-opencl-icd")
    return runtime("PoCL", registered.read_text().strip(), scratch)


def intel(scratch):
    library = Path(os.environ.get("INTEL_OPENCL_PREFIX", sys.prefix), "lib/libintelocl.so")
    if not library.exists():
        print("Intel's runtime is left out: `make intel` installs it")
        return None
    return runtime("Intel", library, scratch)


def oclgrind(scratch, *variables):
    """As an ICD, since PyOpenCL's own loader does not see it when it is preloaded."""
    found = sorted(Path("/usr/lib").glob("**/liboclgrind-rt-icd.so"))
    if not found or not shutil.which("oclgrind"):
        print("Oclgrind is left out: install oclgrind")
        return None
    return runtime("Oclgrind", found[0], scratch).using(**dict.fromkeys(variables, "1"))


def _device_peak(parent):
    peak = 0
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{parent}/task").iterdir():
            for child in (task / "children").read_text().split():
                if b"clscope.device" in Path(f"/proc/{child}/cmdline").read_bytes():
                    status = Path(f"/proc/{child}/status").read_text()
                    # A process that is ending has no memory left to tell of.
                    if found := re.search(r"VmHWM:\s*(\d+)", status):
                        peak = max(peak, int(found[1]))
    return peak / 1024


def measure(runner, *command, status=0, watch_memory=False):
    start, peak = time.perf_counter(), [0.0]
    process = subprocess.Popen(
        [*runner.wrapper, *map(str, command)],
        env=os.environ | runner.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )

    def watch():
        while process.returncode is None:
            peak[0] = max(peak[0], _device_peak(process.pid))
            time.sleep(0.02)

    if watch_memory:
        threading.Thread(target=watch, daemon=True).start()
    output, errors = process.communicate()
    seconds = time.perf_counter() - start
    if process.returncode != status:
        sys.exit(f"{runner.name} ended with status {process.returncode}:\n{errors[-2000:]}")
    return Measured(json.loads(output.splitlines()[-1]), seconds, peak[0])


def in_turns(runners, rounds, *command, **options):
    """Each runner's measurements, by its name. They take turns, so that drift hits all alike."""
    runners = [runner for runner in runners if runner]
    turns = [[measure(runner, *command, **options) for runner in runners] for _ in range(rounds)]
    return {runner.name: [turn[n] for turn in turns] for n, runner in enumerate(runners)}


def best(measurements):
    return {key: min(each.result[key] for each in measurements) for key in measurements[0].result}


def ratios(times, base):
    each = [times[name] / base[name] for name in base]
    return [
        f"{ratio:.2f}" if ratio < 100 else f"{ratio:,.0f}"
        for ratio in (*each, statistics.geometric_mean(each))
    ]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print("", *(f"| {' | '.join(map(str, line))} |" for line in lines), "", sep="\n", flush=True)
