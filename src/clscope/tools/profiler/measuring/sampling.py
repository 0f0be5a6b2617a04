"""The samples of each compiled kernel, as the runtime's sampling.c takes them."""

import base64
import ctypes
from ctypes import c_bool, c_uint32, c_uint64, c_void_p
from pathlib import Path

from clscope.binary.elf import STT_FUNC, Elf
from clscope.compiler.tables import EXPORTS, USER_PREFIX
from clscope.executor.libraries import LoadedCode
from clscope.executor.runtime import runtime
from clscope.tools.profiler.messages import SampledCode


class _Target(ctypes.Structure):
    _fields_ = (
        ("base", c_uint64),
        ("size", c_uint64),
        ("is_users", c_void_p),
        ("samples", c_void_p),
        ("elsewhere", c_uint64),
    )


class Samples:
    """Those of one library, however often it is loaded."""

    def __init__(self, library: Path) -> None:
        self._contents = library.read_bytes()
        symbols = Elf.from_bytes(self._contents, library.name).symbols
        own = [s for s in symbols if s.type == STT_FUNC and s.name.startswith(USER_PREFIX)]
        self._exports = next(symbol.address for symbol in symbols if symbol.name == EXPORTS)
        size = max(symbol.address + symbol.size for symbol in own)
        self._is_users = ctypes.create_string_buffer(size)
        for symbol in own:
            ctypes.memset(ctypes.byref(self._is_users, symbol.address), 1, symbol.size)
        self._counts = (c_uint32 * size)()
        self._target = _Target(
            0, size, ctypes.addressof(self._is_users), ctypes.addressof(self._counts)
        )

    def aim(self, code: LoadedCode) -> int:
        self._target.base = code.exports_address - self._exports
        return ctypes.addressof(self._target)

    def result(self) -> SampledCode:
        counts = tuple((address, n) for address, n in enumerate(self._counts[:]) if n)
        return SampledCode(
            base64.b64encode(self._contents).decode(), counts, self._target.elsewhere
        )


class Sampler:
    def __init__(self, period: float) -> None:
        library = runtime()
        library.cs_prepare_sampling.restype = library.cs_sampling_failed.restype = c_bool
        self.finds_callers: bool = library.cs_prepare_sampling(c_uint64(round(period * 1e9)))
        self.target = c_void_p.in_dll(library, "cs_sampled")
        """Set its value to what `Samples.aim` gives for the next launch, or to None."""

    @property
    def has_failed(self) -> bool:
        return bool(runtime().cs_sampling_failed())
