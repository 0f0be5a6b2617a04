"""Runs a job. With `--log`, failures are written there, and the exit status stays 0."""

import argparse
import json
import os
import signal
import sys
import warnings
from pathlib import Path

from clscope import records
from clscope.errors import ClscopeError
from clscope.sessions.host.job import Entry, Job

_FAILURE_STATUS = 2


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("job", type=Path)
    parser.add_argument("--device", default="")
    parser.add_argument("--tasks", type=int, nargs="*")
    parser.add_argument("--log", type=argparse.FileType("a", 1))
    parser.add_argument("--time", action="store_true")
    given = parser.parse_args()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.simplefilter("ignore")
    os.environ |= {"PYOPENCL_NO_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"}
    os.environ.pop("PYOPENCL_BUILD_OPTIONS", None)
    from clscope.sessions.host.memory import at, cl
    from clscope.sessions.host.runner import Runner, describe, find_device

    def log(entry: Entry) -> None:
        if given.log:
            given.log.write(json.dumps(records.to_data(entry)) + "\n")
        elif entry.error:
            print(f"clscope: error: {entry.error}", file=sys.stderr)

    job = records.from_data(Job, json.loads(given.job.read_bytes()))
    folder, runner, status = given.job.absolute().parent, None, 0
    for index in given.tasks or range(len(job.tasks)):
        task = job.tasks[index]

        def progress(doing: str, fraction: float, index: int = index) -> None:
            log(Entry(index, doing, fraction))

        try:
            if runner is None:
                progress("starting", 0)
                device = at(task.build.site, find_device, given.device)
                log(Entry(index, "starting", device=at(task.build.site, describe, device)))
                runner = at(task.build.site, Runner, device, folder, timed=given.time)
            outputs, times = runner.run(task, progress, keep=bool(given.log))
            log(Entry(index, outputs=outputs, times=times))
        except (ClscopeError, cl.Error, OSError, MemoryError) as error:
            log(Entry(index, error=str(error).strip() or "out of memory"))
            status = 0 if given.log else _FAILURE_STATUS
            if given.time:  # After a fault, a GPU's context refuses everything.
                break
    return status


if __name__ == "__main__":
    sys.exit(main())
