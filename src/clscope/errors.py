"""The one exception family. The command line catches it and prints it without a traceback."""


class ClscopeError(Exception):
    """A failure that the user can act on: what was found, and in `hint` what to do next."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
