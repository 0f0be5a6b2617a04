"""The kinds of file that hold a session."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from clscope.errors import ClscopeError
from clscope.files import StrPath

if TYPE_CHECKING:
    from clscope.sessions.file.model import Session

READERS = {
    ".toml": "clscope.sessions.file.reader",
    ".sim": "clscope.sessions.sim.session",
}
"""For each suffix, the module whose `read(path) -> Session` reads it."""
CODE_BUILDER_SUFFIX = ".cbsession"


def is_session(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (*READERS, CODE_BUILDER_SUFFIX)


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
    read = importlib.import_module(READERS.get(suffix, READERS[".toml"])).read
    session: Session = read(Path(path), options) if suffix == ".sim" else read(Path(path))
    return session
