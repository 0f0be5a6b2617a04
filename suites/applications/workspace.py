"""Where a driver runs its application, and how it starts one that is a program."""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping

_USER_FOLDERS = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


@contextlib.contextmanager
def fresh_home() -> Iterator[None]:
    """Makes an empty folder the current and the home directory, for the rest of this process.

    The application then starts from its default settings, has no cached binaries to use in place of
    its kernels' source, and leaves nothing behind.
    """
    with tempfile.TemporaryDirectory(prefix="suite-") as folder, contextlib.chdir(folder):
        os.environ.update(dict.fromkeys(_USER_FOLDERS, folder))
        yield


def run(command: str, environment: Mapping[str, str] | None = None) -> str:
    """Gives the program's stdout and stderr. If it fails, the driver ends with them."""
    process = subprocess.run(
        shlex.split(command),
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if process.returncode:
        sys.exit(f"{process.stdout}\n`{command}` ended with status {process.returncode}")
    return process.stdout
