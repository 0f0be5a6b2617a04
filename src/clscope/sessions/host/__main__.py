"""Runs a job. With `--log`, failures are written there, and the exit status stays 0."""

import argparse
import json
import os
import signal
import sys
import warnings
from pathlib import Path

from clscope import records
from clscope.sessions.host.job import HostJob, HostLogEntry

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
    from clscope.sessions.host.driver import Driver

    def log(entry: HostLogEntry) -> None:
        if given.log:
            given.log.write(json.dumps(records.to_data(entry)) + "\n")
        elif entry.error:
            print(f"clscope: error: {entry.error}", file=sys.stderr)

    job = records.from_data(HostJob, json.loads(given.job.read_bytes()))
    tasks = {index: job.tasks[index] for index in given.tasks or range(len(job.tasks))}
    driver = Driver(given.device, given.job.absolute().parent, log, timed=given.time)
    succeeded = driver.time(tasks) if given.time else driver.run(tasks, keep=bool(given.log))
    return 0 if succeeded or given.log else _FAILURE_STATUS


if __name__ == "__main__":
    sys.exit(main())
