"""Users' files: text as editors save it, and writing that never leaves a part or loses an input."""

import codecs
import contextlib
import errno
import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from clscope.errors import ClscopeError

KERNEL_SUFFIXES = (".cl", ".clh", ".clc", ".ocl", ".opencl", ".cl.in")

_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)
_PROBE_BYTES = 4096
_SOURCE_SUFFIXES = (
    *KERNEL_SUFFIXES,
    *(".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".inc", ".f", ".f90", ".rs"),
    *(".py", ".ipynb", ".sh", ".sim", ".toml"),
)
_MAGIC_NUMBERS = {b"\x7fELF": "a program", b"gmon": "a gmon file"}


def decode_text(data: bytes | bytearray) -> str:
    """UTF-8, UTF-16 with its mark, or else Windows' Latin-1; with plain newlines and no mark."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16", "replace") if is_wide else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(
    path: str | os.PathLike[str], data: bytes | str, *, overwrite: bool = True
) -> None:
    """Write `data`, text as UTF-8. A link is followed, and a file keeps its permissions."""
    content = _encode(data) if isinstance(data, str) else data
    try:
        if is_stream(path):
            with open(path, "ab") as stream:
                stream.write(content)
        else:
            _replace(Path(os.path.realpath(path)), content, overwrite)
    except FileExistsError:
        raise ClscopeError(
            f"{os.fspath(path)} already exists", "choose another name, or remove it first"
        ) from None
    except OSError as error:
        raise _cannot_write(path, error) from None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Devices, pipes and open descriptors must be written to: renaming would destroy them."""
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def require_safe_outputs(
    outputs: Mapping[str, str],
    inputs: Iterable[str | os.PathLike[str]] = (),
    *,
    any_content: Iterable[str] = (),
) -> None:
    """Fails before a long run and not after it. `outputs` are paths, by what is written there.

    An output may replace an earlier one. It may not replace an input, or a source file, program or
    gmon file, as `--json app.c` would for a user who forgot that the option takes a name.
    `any_content` names the outputs that may themselves look like one of these.
    """
    taken = {os.path.realpath(path): "an input" for path in inputs}
    for name, path in outputs.items():
        _require_writable(path)
        if is_stream(path):
            continue
        real = os.path.realpath(path)
        if loss := taken.get(real) or _precious(real, may_be_made=name in any_content):
            raise ClscopeError(
                f"will not write the {name} output to {path}: it would replace {loss}",
                "give the output a name of its own",
            )
        taken[real] = f"the {name} output"


def _precious(path: str, *, may_be_made: bool) -> str | None:
    try:
        with open(path, "rb") as stream:
            start = stream.read(4)
    except OSError:
        return None
    if path.lower().endswith(_SOURCE_SUFFIXES) and not (may_be_made and path.endswith(".toml")):
        return "a source file"
    return None if may_be_made else _MAGIC_NUMBERS.get(start)


def _require_writable(path: str) -> None:
    if os.path.isdir(path) or path.endswith("/") or not path:
        raise ClscopeError(f"cannot write `{path}`: it names a folder, not a file")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise ClscopeError(f"cannot write {path}: Permission denied")
    if is_stream(path):
        return
    probe = _scratch_beside(Path(os.path.realpath(path)))
    try:
        with open(probe, "xb") as stream:
            stream.write(bytes(_PROBE_BYTES))
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            probe.unlink()


def _cannot_write(path: str | os.PathLike[str], error: OSError) -> ClscopeError:
    missing = isinstance(error, FileNotFoundError)
    reason = "its folder does not exist" if missing else error.strerror
    return ClscopeError(f"cannot write {os.fspath(path)}: {reason}")


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f".clscope-{os.urandom(6).hex()}.tmp")


def _encode(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace")


def _replace(target: Path, content: bytes, overwrite: bool) -> None:
    scratch = _scratch_beside(target)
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
