"""The user's program, as a command line that can be started."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

from clscope.errors import ClscopeError
from clscope.settings import Settings

Stream = IO[Any] | int | None


def with_device(settings: Settings, device: Settings | None) -> Settings:
    """Takes from `device`, which a session states, what the user's options leave open."""
    if device is None:
        return settings
    return replace(
        settings,
        imitate=settings.imitate or device.imitate,
        warp=settings.warp or device.warp,
        device_limits=settings.device_limits or device.device_limits,
    )


@dataclass(frozen=True)
class HostCommand:
    """A command line, and how to run it. What is left as None is inherited from this process."""

    command: Sequence[str]
    directory: str | None = None
    environment: Mapping[str, str] | None = None
    stdin: Stream = None
    stdout: Stream = None
    stderr: Stream = None
    shown: Sequence[str] = ()
    """What the user typed, if that is not `command`: a session and what picks from it."""
    device: Settings | None = None
    """The device that a session is for: see `with_device`."""

    def require_runnable(self) -> None:
        """Finds the commonest mistakes before any output file is touched."""
        name = self.command[0]
        if subprocess.PIPE in (self.stdin, self.stdout, self.stderr):
            raise ClscopeError("nothing would read or write a pipe to the program", "pass a file")
        if self.directory is not None and not os.path.isdir(self.directory):
            raise ClscopeError(f"cannot run in {self.directory}: no such folder")
        here = os.path.join(self.directory or "", name)
        folders = [""] if "/" in name else os.get_exec_path(self.environment)
        paths = [os.path.join(self.directory or "", folder, name) for folder in folders]
        if any(os.path.isfile(path) and os.access(path, os.X_OK) for path in paths):
            return
        if name.endswith(".cl"):
            hint = "name the host program that launches it, or a session made by `clscope new`"
            raise ClscopeError(f"cannot run {name}: it is a kernel, not a program", hint)
        if os.path.isdir(here):
            raise ClscopeError(f"cannot run {name}: it is a folder")
        if not os.path.exists(here):
            raise ClscopeError(f"cannot run {name}: no such program")
        if os.access(here, os.X_OK):
            raise ClscopeError(f"cannot run {name}: it is not on PATH", f"write it as ./{name}")
        hint = f"write it as: python {name}" if name.endswith(".py") else f"try: chmod +x {name}"
        raise ClscopeError(f"cannot run {name}: it is not executable", hint)

    @property
    def base_environment(self) -> Mapping[str, str]:
        return os.environ if self.environment is None else self.environment

    def start(self, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        """`environment` is `base_environment`, with what makes the program find its device."""
        try:
            return subprocess.Popen(
                self.command,
                cwd=self.directory,
                env=environment,
                stdin=self.stdin,
                stdout=self.stdout,
                stderr=self.stderr,
                close_fds=False,  # MPICH's ranks and make's jobs inherit descriptors.
            )
        except OSError as error:
            hint = "if it is a script, its first line must name an installed interpreter, after #!"
            raise ClscopeError(f"cannot run {self.command[0]}: {error.strerror}", hint) from None
