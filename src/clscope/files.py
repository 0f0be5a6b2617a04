"""Writing files so that a reader sees the old content or the new, never a part."""

import contextlib
import errno
import os
import stat
from pathlib import Path

from clscope.errors import ClscopeError

_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


def write_atomically(
    path: str | os.PathLike[str], data: bytes | str, *, overwrite: bool = True
) -> None:
    """Write `data`, text as UTF-8. A link is followed, and a file keeps its permissions."""
    content = _encode(data) if isinstance(data, str) else data
    try:
        if _is_stream(path):
            with open(path, "ab") as stream:
                stream.write(content)
        else:
            _replace(Path(os.path.realpath(path)), content, overwrite)
    except FileExistsError:
        raise ClscopeError(
            f"{os.fspath(path)} already exists", "choose another name, or remove it first"
        ) from None
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        reason = "its folder does not exist" if missing else error.strerror
        raise ClscopeError(f"cannot write {os.fspath(path)}: {reason}") from None


def _encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace")


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """Devices, pipes and open descriptors must be written to: renaming would destroy them."""
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")):
        return True
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        return False
    return not stat.S_ISREG(mode)


def _replace(target: Path, content: bytes, overwrite: bool) -> None:
    scratch = target.with_name(f".clscope-{os.urandom(6).hex()}.tmp")
    try:
        with open(scratch, "xb") as stream:
            with contextlib.suppress(OSError):
                os.fchmod(stream.fileno(), stat.S_IMODE(target.stat().st_mode))
            stream.write(content)
        if overwrite:
            os.replace(scratch, target)
        else:
            _publish_if_absent(scratch, target)
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def _publish_if_absent(scratch: Path, target: Path) -> None:
    try:
        os.link(scratch, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        target.touch(exist_ok=False)
        os.replace(scratch, target)
