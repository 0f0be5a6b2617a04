"""Finds or installs an application. What is installed goes into the folder for downloads."""

import ctypes.util
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from suites.model import SuiteError


class Package(Protocol):
    def provide(self, downloads: Path) -> Path | None:
        """Gives the folder of its programs, or None if they are on the PATH."""


@dataclass(frozen=True)
class DebianProgram:
    """A program in the package of the same name, unless `package` says otherwise."""

    program: str
    package: str = ""

    def provide(self, downloads: Path) -> None:
        if shutil.which(self.program) is None:
            package = self.package or self.program
            raise SuiteError(f"{self.program} is not installed (Debian package {package})")


@dataclass(frozen=True)
class DebianLibrary:
    library: str
    package: str

    def provide(self, downloads: Path) -> None:
        if ctypes.util.find_library(self.library) is None:
            raise SuiteError(f"lib{self.library} is not installed (Debian package {self.package})")


@dataclass(frozen=True)
class Wheels:
    """Pinned packages, in one virtual environment that all the applications share."""

    requirements: tuple[str, ...]

    def provide(self, downloads: Path) -> Path:
        programs = downloads / "applications-venv" / "bin"
        if not (programs / "pip").exists():
            _install([sys.executable, "-m", "venv", str(programs.parent)], "a virtual environment")
        pip = [str(programs / "pip"), "install", "--quiet", "--disable-pip-version-check"]
        _install([*pip, *self.requirements], ", ".join(self.requirements))
        return programs


@dataclass(frozen=True)
class CondaForge:
    name: str
    version: str
    build: str

    def provide(self, downloads: Path) -> Path:
        prefix = downloads / f"{self.name}-{self.version}"
        if not any(prefix.glob(f"conda-meta/{self.name}-{self.version}-*.json")):
            if shutil.which("micromamba") is None:
                raise SuiteError(f"micromamba is not installed; it fetches {self.name}")
            create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
            channel = ["--override-channels", "--channel", "conda-forge"]
            _install([*create, *channel, f"{self.name}={self.version}={self.build}"], self.name)
        return prefix / "bin"


def _install(command: list[str], what: str) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise SuiteError(f"{Path(command[0]).name} could not install {what}")
