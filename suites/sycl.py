"""dpctl's array operations, whose kernels are SYCL and arrive as optimised SPIR-V."""

from pathlib import Path

from suites.applications.packages import Wheels
from suites.model import Job, Verdicts

_DRIVER = Path(__file__).parent / "applications" / "drivers" / "dpctl_arrays.py"
_SECONDS = 1800


def jobs(downloads: Path) -> list[Job]:
    programs = Wheels(("dpctl==0.21.1",)).provide(downloads)
    libraries = f"LD_LIBRARY_PATH={programs.with_name('lib')}"
    command = "env", libraries, str(programs / "python"), str(_DRIVER)
    return [Job("dpctl", command, downloads, _SECONDS, _judge)]


def _judge(job: Job, output: str, status: int) -> Verdicts:
    lines = (line.partition(" ") for line in output.splitlines())
    verdicts = {operation: verdict for verdict, _, operation in lines}
    return verdicts if verdicts and not status else verdicts | {job.name: "crash"}
