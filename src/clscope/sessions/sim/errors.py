"""How Oclgrind's commands fail."""

from clscope.errors import ClscopeError

ABORTED = 134
"""As a shell reports SIGABRT."""


class Refusal(ClscopeError):
    """An error in Oclgrind's words, with its exit status. The message is shown with no prefix."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class SimError(Refusal):
    """A `.sim` file cannot be run."""
