"""The samples of each compiled kernel, as sampling.c takes them."""

import base64
import ctypes
from ctypes import c_uint32, c_void_p
from pathlib import Path

from clscope.binary.elf import STT_FUNC, Elf
from clscope.executor.jobs import Job
from clscope.executor.libraries import LoadedKernel
from clscope.symbols import EXPORTS, USER_PREFIX
from clscope.tools.profiler import library as native
from clscope.tools.profiler.messages import SampledCode


class Samples:
    """The samples of one kernel's library, however often it is loaded."""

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
        self._target = native.SampledLibrary(
            0, size, ctypes.addressof(self._is_users), ctypes.addressof(self._counts)
        )

    def target_for(self, kernel: LoadedKernel) -> int:
        """The address of the `SampledLibrary` that sampling.c adds to, for this loaded copy."""
        self._target.base = kernel.exports_address - self._exports
        return ctypes.addressof(self._target)

    def result(self) -> SampledCode:
        counts = tuple((address, n) for address, n in enumerate(self._counts[:]) if n)
        return SampledCode(
            base64.b64encode(self._contents).decode(), counts, self._target.elsewhere
        )


class ThreadSampler:
    """Switches sampling on and off for the threads that run kernels."""

    def __init__(self, period: float) -> None:
        self.finds_callers: bool = native.library().cs_prepare_sampling(round(period * 1e9))
        self._target = c_void_p.in_dll(native.library(), "cs_sampled")
        self._hooks = native.address_of("cs_sampling_hooks")

    def sample(self, job: Job, target: int | None) -> None:
        """Call it before the job runs, with what `Samples.target_for` gave, or None for no
        samples."""
        self._target.value = target
        job.native.hooks = self._hooks if target else None

    def pause(self) -> None:
        self._target.value = None

    @property
    def has_failed(self) -> bool:
        return bool(native.library().cs_sampling_failed())
