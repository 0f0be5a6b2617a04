"""Where the files may be that a program reads its kernels from."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from clscope.files import KERNEL_SUFFIXES
from clscope.settings import Settings

_MOST_FOLDERS = 8
_MOST_NEIGHBOURS = 200
_MOST_SNIFFED = 50
_SNIFFED_BYTES = 1 << 18


def _kernel_files(folder: str) -> list[str]:
    try:
        names = sorted(
            name for name in os.listdir(folder) if name.lower().endswith(KERNEL_SUFFIXES)
        )
    except OSError:
        return []
    return [os.path.join(folder, name) for name in names[:_MOST_NEIGHBOURS]]


def _may_be_kernel(file: str) -> bool:
    """For a file with any name: whether it is text that speaks of a kernel."""
    try:
        with open(file, "rb") as stream:
            start = stream.read(_SNIFFED_BYTES)
    except OSError:
        return False
    return b"kernel" in start and b"\0" not in start


def with_sources(
    settings: Settings, command: Sequence[str] = (), directory: str | None = None
) -> Settings:
    """Completes `source_paths`, likeliest first.

    Before the user's own come the kernel files that the command names, also as `--option=FILE`
    or inside a shell script. After them come its directory, and the kernel files that lie beside
    the program or any other file that it names.
    """
    directory = os.path.abspath(directory or ".")
    words = (part for word in command for part in (word, *re.split(r"""[\s=,;'"]+""", word)))
    paths = dict.fromkeys(os.path.normpath(os.path.join(directory, word)) for word in words)
    files = [path for path in paths if os.path.isfile(path)]
    named = [file for file in files if file.lower().endswith(KERNEL_SUFFIXES)]
    named += filter(_may_be_kernel, files[:_MOST_SNIFFED])
    folders = [
        folder for folder in dict.fromkeys(map(os.path.dirname, files)) if folder != directory
    ]
    beside = [file for folder in folders[:_MOST_FOLDERS] for file in _kernel_files(folder)]
    everything = dict.fromkeys((*named, *settings.source_paths, directory, *beside))
    return replace(settings, source_paths=tuple(everything))
