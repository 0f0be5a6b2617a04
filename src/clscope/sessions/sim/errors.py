"""How Oclgrind's commands fail."""

from clscope.errors import ClscopeError

ABORTED = 134
"""As a shell reports SIGABRT."""


class Refusal(ClscopeError):
    """Its message is shown just as it is, with no prefix."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class SimError(Refusal):
    """A `.sim` file cannot be run."""
