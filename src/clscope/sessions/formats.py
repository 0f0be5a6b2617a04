"""The kinds of file that hold a session. `check` imports this, so the readers load when needed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from clscope.errors import ClscopeError
from clscope.files import StrPath

if TYPE_CHECKING:
    from clscope.sessions.file.model import Session

CODE_BUILDER_SUFFIX = ".cbsession"


def is_session(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".toml", ".sim", CODE_BUILDER_SUFFIX)


def load(path: StrPath, options: str = "") -> "Session":
    """`options` will be added to its build options. Reading a .sim file takes a build."""
    name, suffix = os.fspath(path), Path(path).suffix.lower()
    if suffix == CODE_BUILDER_SUFFIX:
        raise ClscopeError(
            f"{name} is a session of Code Builder, whose format is unpublished",
            f"`clscope new {name}` starts a session from the program.cl beside it",
        )
    if suffix == ".cl":
        raise ClscopeError(
            f"{name} is a kernel, not a session", f"`clscope new {name}` writes a session for it"
        )
    if os.path.isdir(path):
        inside = sorted([*Path(path).glob("*.toml"), *Path(path).glob("*/session.toml")])
        hint = f"name a session in it, such as {inside[0]}" if inside else None
        raise ClscopeError(f"{name} is a folder, not a session", hint)
    if suffix == ".sim":
        from clscope.sessions.sim import session

        return session.read(Path(path), options)
    from clscope.sessions.file import reader

    return reader.read(Path(path))
