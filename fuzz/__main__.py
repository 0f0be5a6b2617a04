"""Compare clscope with a model and with Intel's CPU runtime, on random kernels.

The exit status is 1 if clscope differs from the model on any of them.
"""

import argparse
import contextlib
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from fuzz import intel
from fuzz.generator import generate
from fuzz.report import Report
from fuzz.trials import FORMS
from fuzz.worker import Options, Worker

_BATCH = 25
_INTERRUPTED = 130


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive whole number")
    return int(text)


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number")
    return int(text)


def _forms(text: str) -> list[str]:
    forms = text.replace(",", " ").split()
    if not forms or not set(forms) <= set(FORMS):
        raise argparse.ArgumentTypeError(f"`{text}` is not a list of {', '.join(FORMS)}")
    return forms


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    add = parser.add_argument
    add("--kernels", type=_positive, default=1000, metavar="N", help="default: %(default)s")
    add("--first-seed", type=_natural, default=0, metavar="S", help="default: %(default)s")
    add("--jobs", type=_positive, default=1, metavar="J", help="default: %(default)s")
    add("--replay", type=_natural, metavar="SEED", help="print this one case, and run it")
    add("--forms", type=_forms, default=list(FORMS), help=f"default: {','.join(FORMS)}")
    add("--exhaustive", action="store_true", help="run each form with every set of checks")
    add("--device", default="", metavar="NAME", help="check them there, as `check --device` does")
    add("--spirv", action="store_true", help="give them as SPIR-V, which clang-15 makes")
    add("--no-intel", action="store_true", help="compare with the model alone")
    add("--shrink-seconds", type=_natural, default=30, metavar="T", help="default: %(default)s")
    add(
        "--folder",
        type=Path,
        default=Path.home() / ".cache" / "clscope-fuzz",
        metavar="DIR",
        help="for reproducers; default: ~/.cache/clscope-fuzz",
    )
    return parser


def _run(seeds: range, jobs: int, options: Options, report: Report) -> None:
    """The threads only wait: the work is done by each worker's child processes."""
    size = min(_BATCH, -(-len(seeds) // jobs))
    batches = iter([seeds[start : start + size] for start in range(0, len(seeds), size)])
    lock, stop = threading.Lock(), threading.Event()

    def work() -> None:
        with contextlib.closing(Worker(options)) as worker:
            for batch in batches:
                for verdict in worker.judge(batch):
                    with lock:
                        report.add(verdict)
                    if stop.is_set():
                        return

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in as_completed([pool.submit(work) for _ in range(jobs)]):
                future.result()
        finally:
            stop.set()


def main() -> int:
    given = _parser().parse_args()
    seeds = range(given.first_seed, given.first_seed + given.kernels)
    if given.replay is not None:
        seeds = range(given.replay, given.replay + 1)
        print(generate(given.replay).describe(), flush=True)
    uses_intel = not given.no_intel and intel.library().exists()
    if not uses_intel and not given.no_intel:
        print("Intel's runtime is left out: `make intel` installs it")
    options = Options(
        given.forms, given.exhaustive, uses_intel, given.shrink_seconds, given.device, given.spirv
    )
    report = Report(len(seeds), given.folder)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(seeds, given.jobs, options, report)
    except KeyboardInterrupt:
        return 1 if report.differing else _INTERRUPTED
    finally:
        report.summarise()
    return 1 if report.differing else 0


if __name__ == "__main__":
    sys.exit(main())
