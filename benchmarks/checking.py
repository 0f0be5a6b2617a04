"""What checking costs, beside PoCL, Intel's CPU runtime and Oclgrind."""

import statistics
import subprocess
import sys

from benchmarks.measuring import (
    PROGRAMS,
    best,
    clscope,
    in_turns,
    intel,
    measure,
    oclgrind,
    pocl,
    ratios,
    table,
)

WORKLOADS = [sys.executable, PROGRAMS / "workloads.py"]
ALGORITHMS = [sys.executable, PROGRAMS / "algorithms"]
IDIOMS = [sys.executable, PROGRAMS / "idioms.py"]
SCATTER = [sys.executable, PROGRAMS / "scatter.py"]
PHOTONS = [sys.executable, PROGRAMS / "photons.py"]


def _kernels(scratch, size, rounds):
    runners = [pocl(scratch), intel(scratch), clscope("none"), clscope("memory"), clscope("all")]
    runs = in_turns(runners, rounds, *WORKLOADS, "--size", size)
    times = {name: best(measurements) for name, measurements in runs.items()}
    base = times.pop("PoCL")
    rows = [["PoCL, ms", *(f"{1000 * seconds:.1f}" for seconds in base.values()), ""]]
    rows += [[f"{name} / PoCL", *ratios(each, base)] for name, each in times.items()]
    if "Intel" in times:
        faster = {kernel: min(base[kernel], times["Intel"][kernel]) for kernel in base}
        rows += [
            [f"{name} / the faster peer", *ratios(times[name], faster)]
            for name in ("clscope memory", "clscope all")
        ]
    table([f"Size {size}", *base, "Mean"], rows)


def algorithms(scratch):
    """Ordinary algorithms with all their launches, over the faster of the peers."""
    _beside_peers(scratch, "Algorithm", ALGORITHMS)


def idioms(scratch):
    """Ways of writing a kernel that proofs or vectors find hard, over the faster of the peers."""
    _beside_peers(scratch, "Idiom", IDIOMS)


def _beside_peers(scratch, title, command):
    checked = {checks: clscope(checks) for checks in ("memory", "all")}
    peers = [peer for peer in (pocl(scratch), intel(scratch)) if peer]
    runs = in_turns([*peers, *checked.values()], 3, *command)
    times = {name: best(measurements) for name, measurements in runs.items()}
    theirs = [times[peer.name] for peer in peers]
    faster = {
        name: min(found)
        for name in times["clscope all"]
        if (found := [each[name] for each in theirs if name in each])
    }
    columns = [
        {name: times[runner.name][name] / faster[name] for name in faster}
        for runner in checked.values()
    ]
    rows = [
        [
            name,
            *(f"{1000 * each[name]:.1f}" if name in each else "" for each in theirs),
            *(f"{column[name]:.2f}" for column in columns),
        ]
        for name in faster
    ]
    for label, summary in (("Mean", statistics.geometric_mean), ("Worst", max)):
        figures = (f"{summary(column.values()):.2f}" for column in columns)
        rows.append([label, *("" for _ in peers), *figures])
    header = [f"{peer.name}, ms" for peer in peers]
    table([title, *header, *(f"`{checks}` / the faster peer" for checks in checked)], rows)


def shares(scratch):
    """What one check adds to the algorithms' times, with the others on."""
    pairs = {
        "host": ("all", "all,-host"),
        "values": ("all", "all,-values"),
        "numerics": ("all,numerics", "all"),
    }
    runners = {checks: clscope(checks) for pair in pairs.values() for checks in pair}
    runs = in_turns(runners.values(), 4, *ALGORITHMS)
    times = {checks: best(runs[runner.name]) for checks, runner in runners.items()}
    rows = []
    for check, (with_it, without) in pairs.items():
        added = {name: time / times[without][name] for name, time in times[with_it].items()}
        worst = max(added, key=added.get)
        mean = statistics.geometric_mean(added.values())
        rows.append([f"`{check}`", f"{mean:.2f}", f"{added[worst]:.2f} ({worst})"])
    table(["With it / without it", "Mean", "Worst"], rows)


def kernels(scratch):
    """Eight kernels, at the size that users bring."""
    _kernels(scratch, "usual", 3)


def large(scratch):
    """The same kernels at ten times the size."""
    _kernels(scratch, "large", 1)


def interpreter(scratch):
    """The same kernels at a 64th of the size, which Oclgrind can finish."""
    if peer := oclgrind(scratch):
        theirs = measure(peer, *WORKLOADS, "--size", "small", "--launches", "1").result
        ours = best(
            in_turns([clscope("memory")], 2, *WORKLOADS, "--size", "small")["clscope memory"]
        )
        table(["Size small", *ours, "Mean"], [["Oclgrind / clscope memory", *ratios(theirs, ours)]])


def photons(scratch):
    """mcxcl with a million photons, and the device's memory at a tenth of that."""
    runners = [pocl(scratch), clscope("memory"), clscope("all")]
    few = in_turns(runners, 2, *PHOTONS, "1e5", watch_memory=True)
    turns = in_turns(runners, 3, *PHOTONS, "1e6", watch_memory=True)
    runs = {
        name: min(each, key=lambda run: run.result["kernel_ms"]) for name, each in turns.items()
    }
    base = runs["PoCL"].result["kernel_ms"]
    rows = [
        [
            name,
            f"{run.result['kernel_ms'] / 1000:.1f}",
            f"{run.result['kernel_ms'] / base:.2f}",
            f"{run.result['absorbed']:.4f}",
            *(
                f"{each.device_megabytes:.0f}" if each.device_megabytes else ""
                for each in (few[name][-1], run)
            ),
        ]
        for name, run in runs.items()
    ]
    table(["1e6 photons", "Kernel, s", "Over PoCL", "Absorbed", "Device MB at 1e5", "At 1e6"], rows)


def build(scratch):
    """Building mcxcl: a run of 4,000 photons, less the time to start Python with it loaded."""
    script = (
        "import ctypes, json, runpy, sys, time;"
        "ctypes.CDLL('libstdc++.so.6', mode=ctypes.RTLD_GLOBAL);"
        "import pmcxcl; pmcxcl.gpuinfo(); sys.argv = sys.argv[1:]; start = time.perf_counter();"
        "runpy.run_path(sys.argv[0]); print(json.dumps({'seconds': time.perf_counter() - start}))"
    )
    rows = []
    # With fewer photons than work-items, the idle ones would really race on mcxcl's seeds.
    for runner in (pocl(scratch), clscope("all")):
        cache = str(scratch / f"cache of {runner.name}")
        runner = runner.using(POCL_CACHE_DIR=cache, CLSCOPE_CACHE=cache)
        measure(runner, _host(scratch), "start")  # clscope builds its own C once for each user.
        times = [
            measure(runner, sys.executable, "-c", script, PHOTONS[1], "4000").result["seconds"]
            for _ in range(4)
        ]
        rows.append([runner.name, f"{times[0]:.2f}", f"{min(times[1:]):.2f}"])
    table(["Building mcxcl", "First, s", "From the cache, s"], rows)


def _host(scratch, name="host"):
    program = scratch / name
    if not program.exists():
        subprocess.run(
            ["cc", "-O2", "-g", PROGRAMS / f"{name}.c", "-o", program, "-lOpenCL"], check=True
        )
    return program


def launches(scratch):
    """One kernel run once, and launched 10,000 times; then algorithms of many small steps."""
    runners = [pocl(scratch), clscope("all")]
    starts = in_turns(runners, 6, _host(scratch), "start")
    many = in_turns(runners, 5, _host(scratch), "launches")
    base = best(many["PoCL"])["seconds"]
    rows = [
        [
            name,
            f"{min(each.seconds for each in starts[name]):.2f}",
            f"{100 * best(many[name])['seconds']:.1f}",
            f"{best(many[name])['seconds'] / base:.1f}",
        ]
        for name in starts
    ]
    table(["C host", "Whole run, s", "One tiny launch, µs", "Over PoCL"], rows)
    _steps(scratch, "C", _host(scratch, "steps"), PROGRAMS / "steps.cl")
    _steps(scratch, "PyOpenCL", sys.executable, PROGRAMS / "steps.py")


def _steps(scratch, language, *command):
    runners = [pocl(scratch), intel(scratch), clscope("memory"), clscope("all")]
    times = {name: best(runs) for name, runs in in_turns(runners, 3, *command).items()}
    peers = [each for name, each in times.items() if not name.startswith("clscope")]
    faster = {algorithm: min(each[algorithm] for each in peers) for algorithm in peers[0]}
    rows = [[name, *(f"{time:.1f}" for time in each.values()), ""] for name, each in times.items()]
    rows += [
        [f"{name} / the faster peer", *ratios(times[name], faster)]
        for name in ("clscope memory", "clscope all")
    ]
    table([f"{language}, µs a launch", *faster, "Mean"], rows)


def memory(scratch):
    """The device's memory as faults, launches and buffers grow."""
    faults = [_host(scratch), "faults"]
    runs = [
        ("1 million faults", [*faults, 1, 1], 1),
        ("100 million faults", [*faults, 100, 1], 1),
        ("Scatter into 64 MB, once", [*SCATTER, 64, 1], 0),
        ("Scatter into 64 MB, 20 times", [*SCATTER, 64, 20], 0),
        ("Scatter into 256 MB, once", [*SCATTER, 256, 1], 0),
    ]
    rows = []
    for title, command, status in runs:
        for _ in range(2):  # The first run compiles.
            run = measure(clscope("all"), *command, status=status, watch_memory=True)
        rows.append([title, f"{run.result['seconds']:.2f}", f"{run.device_megabytes:.0f}"])
    table(["All checks", "Kernel, s", "Device MB"], rows)


def commands(scratch):
    """The device's memory over many commands, which the host never waits for."""
    rows = []
    for title, queues in (("One in-order queue", 1), ("Two out-of-order queues", 2)):
        program = _host(scratch, "commands")
        measure(clscope("all"), program, 100, queues)  # This run compiles.
        few, many = (
            measure(clscope("all"), program, count, queues, watch_memory=True)
            for count in (300_000, 1_000_000)
        )
        peer = measure(pocl(scratch), program, 300_000, queues)
        peaks = (f"{run.device_megabytes:.0f}" for run in (few, many))
        microseconds = (f"{run.result['seconds'] / 0.3:.1f}" for run in (few, peer))
        rows.append([title, *peaks, *microseconds])
    table(["All checks", "Device MB at 3e5", "At 1e6", "µs a command", "On PoCL"], rows)


PARTS = (
    algorithms,
    idioms,
    shares,
    kernels,
    large,
    interpreter,
    photons,
    build,
    launches,
    memory,
    commands,
)
