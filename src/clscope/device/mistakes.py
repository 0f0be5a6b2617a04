"""The exceptions by which a handler makes its call return an error code."""

from clscope.device.sites import CallSite
from clscope.native import constants

_ERROR_NAMES = {
    value: f"CL_{name}"
    for name, value in vars(constants).items()
    if isinstance(value, int) and value < 0 and name not in ("BUILD_NONE", "BUILD_ERROR")
}


def error_name(code: int) -> str:
    return _ERROR_NAMES.get(code, str(code))


class ApiError(Exception):
    """The call returns `code`. The message says what was given and what was required."""

    def __init__(self, code: int, message: str, help: str = "") -> None:
        self.code = code
        self.message = message
        self.help = help


class Declined(ApiError):
    """A failure that gives no finding: a "no" to a query, or one reported in another way."""

    def __init__(self, code: int) -> None:
        super().__init__(code, "")


class Tolerated(ApiError):
    """Some runtimes allow it, so the call succeeds and the mistake is only reported."""


class UsedAfterRelease(ApiError):
    """Other runtimes would crash or corrupt memory here, so it is always an error."""

    def __init__(
        self, code: int, message: str, created_at: CallSite, released_at: CallSite
    ) -> None:
        super().__init__(code, message, "release it after its last use, once for each reference")
        self.created_at = created_at
        self.released_at = released_at
