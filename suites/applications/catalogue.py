"""The applications: where each comes from, and how it is checked. Each is a suite of one job."""

import os
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from suites import pocl
from suites.applications import judging
from suites.applications.packages import CondaForge, DebianLibrary, DebianProgram, Package, Wheels
from suites.model import Job

_ROOT = Path(__file__).parents[2]
_SECONDS = 1200
_NUMPY = "numpy==2.4.6"


@dataclass(frozen=True)
class Application:
    name: str
    """Also that of its module in `drivers`, and of its file of explanations."""
    package: Package
    options: tuple[str, ...] = ()
    """For `clscope check`."""
    may_have_errors: bool = True
    needs_pocl: bool = False
    """As the reference of some steps."""

    def jobs(self, downloads: Path) -> list[Job]:
        if self.needs_pocl:
            pocl.require()
        programs = self.package.provide(downloads)
        python = sys.executable
        environment = [f"PYTHONPATH={_ROOT}"]
        if programs and isinstance(self.package, Wheels):
            python = str(programs / "python")
        elif programs:
            environment.append(f"PATH={programs}{os.pathsep}{os.defpath}")
        command = ("env", *environment, python, "-m", f"suites.applications.drivers.{self.name}")
        job = Job(
            self.name,
            command,
            Path(__file__).parent,
            _SECONDS,
            judging.judge_steps,
            options=self.options,
            judge_results=partial(judging.judge_results, may_have_errors=self.may_have_errors),
        )
        return [job]


APPLICATIONS = (
    Application("ffmpeg", DebianProgram("ffmpeg"), needs_pocl=True),
    Application("opencv", Wheels(("opencv-python-headless==5.1.0.95", _NUMPY))),
    Application("darktable", DebianProgram("darktable-cli", "darktable"), ("--imitate", "gpu")),
    Application("hashcat", DebianProgram("hashcat")),
    Application("x264", DebianProgram("x264"), ("--imitate", "gpu", "--warp", "64")),
    Application("clfft", DebianLibrary("clFFT", "libclfft2"), may_have_errors=False),
    Application(
        "pyfai",
        Wheels(("pyfai==2026.9.0", "silx==3.1.3", "pyopencl==2026.1.5", _NUMPY)),
        may_have_errors=False,
    ),
    Application("openmm", Wheels(("openmm==8.6.1", _NUMPY)), may_have_errors=False),
    Application("lightgbm", Wheels(("lightgbm==4.7.0", _NUMPY)), may_have_errors=False),
    Application(
        "gromacs",
        CondaForge("gromacs", "2026.3", "nompi_h*"),
        ("--imitate", "nvidia", "--warp", "32"),
    ),
)
