"""Compiled code and program-scope variables, loaded into this process."""

import _ctypes
import ctypes
import itertools
import os
import threading
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from clscope.compiler import backend
from clscope.compiler.program import Program
from clscope.errors import ClscopeError
from clscope.executor.binding import Code
from clscope.executor.runtime import runtime
from clscope.symbols import EXPORTS
from clscope.toolchain import cache, holds


class Library:
    """A loaded shared library, and the first `count` addresses of its table of exports.

    It holds its cache `entry` while it is loaded, since gdb and the profiler read the file later.
    """

    def __init__(self, path: Path, count: int, entry: Path) -> None:
        runtime()  # The library needs its symbols.
        try:
            self._library = ctypes.CDLL(os.fspath(path))
        except OSError as error:
            raise ClscopeError(f"cannot load a compiled kernel: {error}") from None
        self._entry = entry
        holds.acquire(entry)
        exports = (ctypes.c_uint64 * count).in_dll(self._library, EXPORTS)
        self.addresses: list[int] = list(exports)
        self.exports_address = ctypes.addressof(exports)

    def close(self) -> None:
        _ctypes.dlclose(self._library._handle)
        holds.release(self._entry)


class LoadedKernel(Library, Code):
    def __init__(self, compiled: backend.CompiledKernel, path: Path) -> None:
        """`path` is the compiled kernel's library, or a copy of that."""
        Library.__init__(self, path, 1 + len(compiled.manifest.objects), compiled.folder)
        Code.__init__(self, compiled)
        self.manifest = compiled.manifest
        self.entry, *self.object_addresses = self.addresses


class _Instance(Library):
    """A library with global variables of its own.

    The dynamic linker maps a file only once. So if the file is loaded already, a numbered copy of
    it is taken from the cache.
    """

    _loaded: ClassVar[set[tuple[Path, int]]] = set()
    _lock = threading.Lock()

    def __init__(self, original: Path, count: int) -> None:
        with self._lock:
            number = next(n for n in itertools.count() if (original, n) not in self._loaded)
            path = original
            if number:
                key = cache.content_key("copy", os.fspath(original), str(number))
                path = cache.entry(key, lambda folder: _copy(original, folder)) / original.name
            super().__init__(path, count, path.parent)
            self._identity = original, number
            self._loaded.add(self._identity)

    def close(self) -> None:
        with self._lock:
            super().close()
            self._loaded.remove(self._identity)


def _copy(file: Path, folder: Path) -> None:
    (folder / file.name).write_bytes(file.read_bytes())


class ProgramVariables:
    """The variables of one program in global memory, which all its kernels share."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._library: Library | None = None

    @cached_property
    def addresses(self) -> dict[str, int]:
        path, symbols = backend.compile_variables(self._program)
        self._library = _Instance(path, len(symbols))
        return dict(zip(symbols, self._library.addresses, strict=True))

    def close(self) -> None:
        if self._library:
            self._library.close()
            self._library = None
