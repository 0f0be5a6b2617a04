"""Compiled code and program-scope variables, loaded into this process."""

import _ctypes
import ctypes
import os
from functools import cached_property
from pathlib import Path

from clscope.compiler import backend
from clscope.compiler.program import Program
from clscope.compiler.tables import EXPORTS
from clscope.errors import ClscopeError
from clscope.executor import debugging
from clscope.executor.runtime import runtime


class Library:
    def __init__(self, path: Path | str, count: int) -> None:
        runtime()
        try:
            self._library = ctypes.CDLL(os.fspath(path))
        except OSError as error:
            raise ClscopeError(f"cannot load a compiled kernel: {error}") from None
        exports = (ctypes.c_uint64 * count).in_dll(self._library, EXPORTS)
        self.addresses: list[int] = list(exports)
        self.exports_address = ctypes.addressof(exports)

    def close(self) -> None:
        _ctypes.dlclose(self._library._handle)


class LoadedCode(Library):
    def __init__(self, code: backend.Code) -> None:
        debugger = debugging.attached
        path = debugger.library_to_load(code.library) if debugger else code.library
        super().__init__(path, 1 + len(code.manifest.objects))
        self.code = code
        self.manifest = code.manifest
        self.entry, *self.object_addresses = self.addresses


class ProgramVariables:
    """The variables of one program in global memory, which all its kernels share."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._descriptor = -1
        self._library: Library | None = None

    @cached_property
    def addresses(self) -> dict[str, int]:
        path, symbols = backend.compile_variables(self._program)
        # The loader knows a library by its name, and each program needs variables of its own.
        self._descriptor = os.memfd_create("clscope-variables")
        with open(self._descriptor, "wb", closefd=False) as copy:
            copy.write(path.read_bytes())
        # gdb opens the same path, so it must not say "self".
        self._library = Library(f"/proc/{os.getpid()}/fd/{self._descriptor}", len(symbols))
        return dict(zip(symbols, self._library.addresses, strict=True))

    def close(self) -> None:
        if self._library:
            self._library.close()
            os.close(self._descriptor)
