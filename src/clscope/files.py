"""Reads users' files within size limits, and writes outputs atomically and never over an input."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from clscope import charsets
from clscope.errors import ClscopeError

StrPath = str | os.PathLike[str]

MAX_TEXT_SIZE = 16 << 20
MAX_SOURCE_SIZE = 64 << 20
SPIRV_MAGIC = b"\x03\x02\x23\x07"
KERNEL_SUFFIXES = (".cl", ".clcpp", ".clh", ".clc", ".ocl", ".opencl", ".cl.in")

_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)
_PROBE_BYTES = 4096
_SOURCE_SUFFIXES = (
    *KERNEL_SUFFIXES,
    *(".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".inc", ".f", ".f90", ".rs"),
    *(".py", ".ipynb", ".sh", ".sim", ".toml"),
)
_MAGIC_NUMBERS = {b"\x7fELF": "a program", b"gmon": "a gmon file"}


class FileTooLarge(ClscopeError):
    """A file is over the limit for its kind."""


def read_bytes(path: StrPath, limit: int = MAX_TEXT_SIZE) -> bytes:
    """The path may be a pipe or a device, so the limit is applied while reading."""
    data = bytearray()
    try:
        with open(path, "rb") as file:
            while len(data) <= limit and (block := file.read(1 << 20)):
                data += block
    except OSError as error:
        raise ClscopeError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise FileTooLarge(f"{path} is larger than the limit of {limit >> 20} MiB")
    return bytes(data)


def read_text(path: StrPath, limit: int = MAX_TEXT_SIZE) -> str:
    return charsets.decode_text(read_bytes(path, limit))


def read_source(path: StrPath) -> bytes:
    """A kernel file as clang needs it: one byte for an ASCII character, and no byte order mark.

    Any other bytes are kept: they may be those of a string literal, and columns count them.
    """
    data = read_bytes(path, MAX_SOURCE_SIZE)
    if charsets.is_wide(data) and not is_spirv(data):
        return charsets.encode_text(charsets.decode_text(data))
    return charsets.bytes_without_mark(data)


def is_spirv(data: bytes) -> bool:
    return data.startswith(SPIRV_MAGIC)


def write_atomically(path: StrPath, data: bytes | str, *, overwrite: bool = True) -> None:
    """Writes all of `data` or none. A link is followed, and a file keeps its permissions."""
    content = charsets.encode_text(data) if isinstance(data, str) else data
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


def is_stream(path: StrPath) -> bool:
    """Whether `path` is a device, pipe or open descriptor, which a rename onto it would destroy."""
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def require_safe_outputs(
    outputs: Mapping[str, str],
    inputs: Iterable[StrPath] = (),
    *,
    any_content: Iterable[str] = (),
) -> None:
    """Checks the paths of outputs, so that a mistake fails before a long run and not after it.

    `outputs` maps the name of each output, such as "json", to its path.

    An output may replace an earlier one. It may not replace an input, or a source file, program or
    gmon file, as `--json app.c` would for a user who forgot that the option takes a name.
    `any_content` names the outputs that may themselves be a program, or a .toml file.
    """
    taken = {os.path.realpath(path): "an input" for path in inputs}
    for name, path in outputs.items():
        _require_writable(path)
        if is_stream(path):
            continue
        real = os.path.realpath(path)
        if replaced := taken.get(real) or _protected_kind(
            real, allows_any_content=name in any_content
        ):
            raise ClscopeError(
                f"will not write the {name} output to {path}: it would replace {replaced}",
                "give the output a name of its own",
            )
        taken[real] = f"the {name} output"


def _protected_kind(path: str, *, allows_any_content: bool) -> str | None:
    """What the file at `path` is, in words, if no output should replace it."""
    try:
        with open(path, "rb") as stream:
            start = stream.read(4)
    except OSError:
        return None
    if path.lower().endswith(_SOURCE_SUFFIXES) and not (
        allows_any_content and path.endswith(".toml")
    ):
        return "a source file"
    return None if allows_any_content else _MAGIC_NUMBERS.get(start)


def _require_writable(path: str) -> None:
    """Writes a trial file beside `path`, which also detects a full disk."""
    if os.path.isdir(path) or path.endswith("/") or not path:
        raise ClscopeError(f"cannot write `{path}`: it names a folder, not a file")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise ClscopeError(f"cannot write {path}: Permission denied")
    if is_stream(path):
        return
    probe = _temporary_beside(Path(os.path.realpath(path)))
    try:
        with open(probe, "xb") as stream:
            stream.write(bytes(_PROBE_BYTES))
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            probe.unlink()


def _cannot_write(path: StrPath, error: OSError) -> ClscopeError:
    missing = isinstance(error, FileNotFoundError)
    reason = "its folder does not exist" if missing else error.strerror
    return ClscopeError(f"cannot write {os.fspath(path)}: {reason}")


def _temporary_beside(target: Path) -> Path:
    return target.with_name(f".clscope-{os.urandom(6).hex()}.tmp")


def _replace(target: Path, content: bytes, overwrite: bool) -> None:
    temporary = _temporary_beside(target)
    try:
        with open(temporary, "xb") as stream:
            with contextlib.suppress(OSError):
                os.fchmod(stream.fileno(), stat.S_IMODE(target.stat().st_mode))
            stream.write(content)
        if overwrite:
            os.replace(temporary, target)
        else:
            _publish_if_absent(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _publish_if_absent(temporary: Path, target: Path) -> None:
    """Gives `temporary` the name `target`, or raises FileExistsError if that is taken."""
    try:
        os.link(temporary, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        target.touch(exist_ok=False)
        os.replace(temporary, target)
