"""The functions that an imitated platform is too old to have."""

from clscope.compiler.frontend.dialect import version_number
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl
from clscope.native.api import dispatch_slots
from clscope.settings import Imitation

# Each version of OpenCL puts its new functions in the dispatch table after those of the one before.
_FIRST_FUNCTION = {
    "clSetEventCallback": 110,
    "clCreateSubDevices": 120,
    "clCreateCommandQueueWithProperties": 200,
    "clCloneKernel": 210,
    "clSetProgramReleaseCallback": 220,
    "clCreateBufferWithProperties": 300,
    "clGetKernelSuggestedLocalWorkSize": 310,
}


def missing_functions(imitation: Imitation | None) -> dict[str, int]:
    """By name, with the version that added each.

    The platform's version decides, since its library has the functions for all its devices. Those
    of extensions belong to no version.
    """
    if not (imitation and imitation.text("PLATFORM_VERSION")):
        return {}
    present = version_number(imitation.text("PLATFORM_VERSION"))
    missing, since = {}, 100
    for name in dispatch_slots():
        since = _FIRST_FUNCTION.get(name, since)
        if since > present and name and not name.endswith(("KHR", "EXT")):
            missing[name] = since
    return missing


def refuse(since: int, *arguments: object) -> None:
    """The handler of a missing function."""
    raise ApiError(
        cl.INVALID_OPERATION,
        f"it needs OpenCL {since // 100}.{since // 10 % 10}, and the imitated platform is older",
        "test CL_PLATFORM_VERSION first: on the real platform this call may crash, or not link",
    )
