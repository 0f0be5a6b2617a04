"""Check, debug, disassemble and profile OpenCL kernels.

Every device process and every pytest run imports this module, so the API loads on first use.
"""

from typing import TYPE_CHECKING

from clscope.errors import ClscopeError

if TYPE_CHECKING:
    from clscope.api import (
        Access,
        Finding,
        Frame,
        KernelRun,
        LaunchInfo,
        MemoryObject,
        Problem,
        RankedFinding,
        Results,
        WorkItem,
        check,
        load,
        run_kernel,
        save,
    )

__all__ = [
    "Access",
    "ClscopeError",
    "Finding",
    "Frame",
    "KernelRun",
    "LaunchInfo",
    "MemoryObject",
    "Problem",
    "RankedFinding",
    "Results",
    "WorkItem",
    "check",
    "load",
    "run_kernel",
    "save",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import clscope.api

    return getattr(clscope.api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
