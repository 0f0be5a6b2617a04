"""Runs one job, on clscope's device or on PoCL, and keeps its output in files."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import clscope
from suites import pocl
from suites.model import Job, Verdicts

_SECONDS_TO_STOP = 20


@dataclass(frozen=True)
class Checked:
    verdicts: Verdicts
    findings: tuple[clscope.Finding, ...]
    problems: tuple[str, ...]
    """What clscope could not do."""


def on_clscope(job: Job, folder: Path, resume: bool) -> Checked:
    """With `resume`, a run that ended earlier is read back instead."""
    saved, output, log = (_file(job, folder, suffix) for suffix in ("json", "out", "log"))
    check = [sys.executable, "-m", "clscope", "check", "--no-config", "--max-findings", "0"]
    finished = True
    if not (resume and saved.exists() and clscope.load(saved).ending == "exited"):
        saved.unlink(missing_ok=True)
        command = [*check, *job.options, "--json", str(saved), "--", *job.command]
        finished = _run(job, command, output, log, {}) is not None
    if not saved.exists():
        return Checked({job.name: "crash"}, (), (f"no results were saved; see {log}",))
    results = clscope.load(saved)
    status = results.program_status if finished else None
    verdicts = _judge(job, output, status)
    if job.judge_results:
        verdicts |= job.judge_results(job, output.read_text(errors="replace"), results)
    return Checked(verdicts, results.findings, tuple(p.message for p in results.problems))


def on_pocl(job: Job, folder: Path) -> Verdicts:
    pocl.require()
    vendors = folder / "vendors"
    vendors.mkdir(exist_ok=True)
    (vendors / pocl.ICD.name).write_bytes(pocl.ICD.read_bytes())
    output, log = _file(job, folder, "pocl.out"), _file(job, folder, "pocl.log")
    status = _run(job, list(job.command), output, log, {"OCL_ICD_VENDORS": f"{vendors}/"})
    return _judge(job, output, status)


def _file(job: Job, folder: Path, suffix: str) -> Path:
    return folder / f"{job.name.replace('/', '_')}.{suffix}"


def _judge(job: Job, output: Path, status: int | None) -> Verdicts:
    verdicts = job.judge(job, output.read_text(errors="replace"), status or 0)
    return verdicts | {job.name: "timeout"} if status is None else verdicts


def _run(
    job: Job, command: list[str], output: Path, log: Path, environment: dict[str, str]
) -> int | None:
    """The exit status, or None if time ran out."""
    with output.open("wb") as stdout, log.open("wb") as stderr:
        process = subprocess.Popen(
            command,
            cwd=job.directory,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    try:
        return process.wait(job.seconds)
    except subprocess.TimeoutExpired:
        process.terminate()  # clscope passes it on, and saves what it has found.
        try:
            process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        return None
