"""A printed kernel, and the programs that the vendor's compiler builds from it."""

from collections.abc import Callable

from clscope.compiler.backend import CompiledKernel
from clscope.compiler.frontend.dialect import version_number
from clscope.compiler.frontend.options import BuildOptions
from clscope.executor.binding import Code
from clscope.settings import Imitation

_PASSED_ON = {
    "-cl-mad-enable": "-cl-mad-enable",
    "-cl-no-signed-zeros": "-cl-no-signed-zeros",
    "-cl-fp32-correctly-rounded-divide-sqrt": "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-unsafe-math-optimizations": "-cl-unsafe-math-optimizations",
    # The promise of finite numbers is left out, since it would void the tests for them.
    "-cl-fast-relaxed-math": "-cl-unsafe-math-optimizations",
}


class PrintedCode(Code):
    def __init__(self, compiled: CompiledKernel, forget: Callable[[int], None]) -> None:
        super().__init__(compiled)
        self.printed = compiled.printed
        self.programs: dict[tuple[str, ...], int | str] = {}
        """By the options and macros of each: its number, or why it could not be built."""
        self.accepted: set[object] = set()
        """The programs and sizes of the launches that the device has taken."""
        self._forget = forget

    def close(self) -> None:
        for number in self.programs.values():
            if isinstance(number, int):
                self._forget(number)
        self.programs.clear()


def vendor_options(options: BuildOptions, device: Imitation) -> str:
    """Those of the program's build options that still matter to its printed kernels."""
    words = ["-w", *dict.fromkeys(filter(None, map(_PASSED_ON.get, options.flags)))]
    if options.flush_denormals:
        words.append("-cl-denorms-are-zero")
    version = version_number(device.text("DEVICE_VERSION"))
    if version_number(options.c_language) >= 200 and version >= 200:  # For non-uniform groups.
        words.append("-cl-std=CL3.0" if version >= 300 else "-cl-std=CL2.0")
    return " ".join(words)
