"""A cache of folders, each named by a digest of all that went into it.

An entry is built in a scratch folder and renamed into place, so it is whole or absent. Its
manifest holds a checksum of each file, so a damaged entry is rebuilt instead of being run. The
locks only save work: nothing is wrong if two processes build the same entry.

Trimming spares an entry for ten minutes after it was last asked for. Whoever needs its files for
longer takes a hold on it: see `holds`.
"""

import contextlib
import errno
import fcntl
import functools
import hashlib
import os
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from clscope.errors import ClscopeError
from clscope.toolchain import holds, tools

DEFAULT_LIMIT_MEGABYTES = 2048

_MANIFEST = ".manifest"
_LOCK_TIMEOUT_SECONDS = 60
_TRIM_INTERVAL_SECONDS = 60
_IN_USE_SECONDS = 600
_ABANDONED_SECONDS = 3600
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_NOT_WRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM)


class Usage(NamedTuple):
    entries: int
    size: int
    """In bytes."""


def content_key(*parts: str | bytes) -> str:
    """The key of an entry that depends on `parts` and the toolchain alone."""
    digest = hashlib.sha256()
    for part in (tools.identity(), *parts):
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()[:40]


def key(*parts: str | bytes) -> str:
    """The key of an entry that also depends on clscope's own code."""
    return content_key(_fingerprint(), *parts)


def root() -> Path:
    if chosen := os.environ.get("CLSCOPE_CACHE"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.cache")
    return Path(base, "clscope") if os.path.isabs(base) else _fallback_root()


def limit() -> int:
    """The size in bytes above which the entries that were used longest ago are dropped."""
    text = os.environ.get("CLSCOPE_CACHE_SIZE", "").strip() or str(DEFAULT_LIMIT_MEGABYTES)
    if not text.isdecimal():
        raise ClscopeError(
            f"CLSCOPE_CACHE_SIZE is `{text}`; it must be a whole number of megabytes"
        )
    return int(text) << 20


def find(key: str) -> Path | None:
    """The entry's folder, if it is there and undamaged."""
    for store in _stores():
        if _is_trusted(store):
            with contextlib.suppress(OSError):
                os.utime(store / key)  # First, so that nobody trims it once it has been checked.
            if _is_intact(store / key):
                return store / key
    return None


def entry(key: str, build: Callable[[Path], None]) -> Path:
    """The entry's folder. If it is absent, `build` first fills an empty folder with its files.

    That folder is renamed afterwards, so its path must not be kept. `build` runs a second time,
    elsewhere, if the disk fills up. Nothing may change a published entry.
    """
    if found := find(key):
        return found
    problems = []
    for store in _stores():
        try:
            _prepare(store)
        except OSError as error:
            problems.append(f"{store.parent} ({error.strerror})")
            continue
        try:
            with _lock(store / f"{key}.lock"):
                return find(key) or _publish(store, key, build)
        except (OSError, tools.ToolchainError) as error:
            if not (reason := _storage_problem(error)):
                raise
            problems.append(f"{store.parent} ({reason})")
    raise ClscopeError(
        f"cannot keep compiled code in {' or in '.join(problems)}",
        "set CLSCOPE_CACHE to a folder that you can write to",
    )


def workspace(name: str) -> Path:
    """A folder for another program's cache. It is trimmed and cleared as one entry."""
    for store in _stores():
        with contextlib.suppress(OSError):
            _prepare(store)
            holds.acquire(store / name)
            (store / name).mkdir(0o700, exist_ok=True)
            os.utime(store / name)
            return store / name
    raise ClscopeError(
        f"cannot keep compiled code in {root()}",
        "set CLSCOPE_CACHE to a folder that you can write to",
    )


def usage() -> Usage:
    sizes = [size for store in _stores() for _, size, _ in _survey(store)]
    return Usage(len(sizes), sum(sizes))


def clear() -> Usage:
    """Remove every entry that no live run holds, and say what was removed."""
    before = usage()
    for store in _stores():
        for _, _, folder in _survey(store):
            if not holds.is_held(folder):
                _discard(folder)
        _remove_abandoned(store)
    after = usage()
    return Usage(max(before.entries - after.entries, 0), max(before.size - after.size, 0))


@functools.cache
def _fingerprint() -> str:
    """Covers every file of the package, since tools add passes of their own to the compiler."""
    folders = [os.fspath(Path(__file__).parent.parent)]
    lines = []
    while folders:
        for item in os.scandir(folders.pop()):
            if item.name.startswith((".", "__pycache__")):
                continue
            if item.is_dir():
                folders.append(item.path)
                continue
            with contextlib.suppress(FileNotFoundError):
                status = item.stat()
                lines.append(f"{item.path} {status.st_size} {status.st_mtime_ns}")
    return "\n".join(sorted(lines))


def _fallback_root() -> Path:
    return Path(
        os.path.abspath(os.environ.get("TMPDIR") or "/tmp"), f"clscope-cache-{os.geteuid()}"
    )


def _stores() -> list[Path]:
    """The folders that may hold entries: one under each root, which may hold other files too."""
    return [folder / "compiled" for folder in dict.fromkeys((root(), _fallback_root()))]


def _is_trusted(store: Path) -> bool:
    """Entries get loaded as code: they must be executable, and nobody else's to replace."""
    try:
        own, parent, volume = store.stat(), store.parent.stat(), os.statvfs(store)
    except OSError:
        return False
    return (
        own.st_uid == os.geteuid()
        and not own.st_mode & 0o022
        and parent.st_uid in (0, os.geteuid())
        and not volume.f_flag & os.ST_NOEXEC
    )


def _prepare(store: Path) -> None:
    if "\n" in os.fspath(store):  # An .icd file names a library on one line.
        raise OSError(errno.EINVAL, "its path has a line break")
    store.parent.mkdir(0o700, parents=True, exist_ok=True)
    if store.parent.stat().st_uid in (0, os.geteuid()):  # Under sudo, $HOME may be the user's.
        store.mkdir(0o700, exist_ok=True)
    if not _is_trusted(store):
        raise PermissionError(errno.EPERM, "it is not private, or is mounted noexec")


def _storage_problem(error: OSError | tools.ToolchainError) -> str | None:
    if isinstance(error, OSError):
        return error.strerror if error.errno in _DISK_FULL + _NOT_WRITABLE else None
    reasons = map(os.strerror, _DISK_FULL)
    return next((reason for reason in reasons if reason.lower() in error.message.lower()), None)


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Wait for another builder, but not for ever: it may be stopped in a debugger."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        while _is_locked_by_another(descriptor) and time.monotonic() < deadline:
            time.sleep(0.01)
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()
        os.close(descriptor)


def _is_locked_by_another(descriptor: int) -> bool:
    """Take the lock if it is free. A file system without locks counts as free."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _publish(store: Path, key: str, build: Callable[[Path], None]) -> Path:
    scratch, folder = _scratch_name(store), store / key
    scratch.mkdir(0o700)
    try:
        build(scratch)
        (scratch / _MANIFEST).write_bytes(_manifest(scratch))
        if os.path.lexists(folder) and not _is_intact(folder):
            _discard(folder)
        try:
            scratch.rename(folder)
        except OSError:
            if not _is_intact(folder):
                raise
    finally:
        _remove(scratch)
    _trim(store)
    return folder


def _manifest(folder: Path) -> bytes:
    lines = []
    for parent, _, names in os.walk(folder):
        for name in names:
            if name != _MANIFEST:
                path = os.path.join(parent, name)
                with open(path, "rb", buffering=0) as stream:
                    data = stream.readall()
                relative = os.fsencode(path.removeprefix(os.fspath(folder)))
                lines.append(b"%08x %d %b" % (zlib.crc32(data), len(data), relative))
    return b"\n".join([*sorted(lines), b"end\n"])


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _MANIFEST).read_bytes() == _manifest(folder)
    except OSError:
        return False


def _scratch_name(store: Path) -> Path:
    return store / f"{os.urandom(8).hex()}.tmp"


def _discard(folder: Path) -> None:
    """Remove an entry. It is renamed first, so that no reader finds half of it."""
    doomed = _scratch_name(folder.parent)
    with contextlib.suppress(OSError):
        folder.rename(doomed)
        _remove(doomed)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()


def _survey(store: Path) -> list[tuple[float, int, Path]]:
    """When each entry was last used, its size and its folder; the oldest first."""
    if not _is_trusted(store):
        return []
    found = []
    for folder in store.iterdir():
        if "." not in folder.name:
            with contextlib.suppress(OSError):
                size = sum(
                    os.stat(os.path.join(parent, name)).st_size
                    for parent, _, names in os.walk(folder)
                    for name in names
                )
                found.append((folder.stat().st_mtime, size, folder))
    return sorted(found)


def _trim(store: Path) -> None:
    """Drop the entries that were used longest ago, down to the limit; at most once a minute."""
    stamp, now, allowed = store / ".trimmed", time.time(), limit()
    with contextlib.suppress(OSError):
        if stamp.exists() and 0 <= now - stamp.stat().st_mtime < _TRIM_INTERVAL_SECONDS:
            return
        stamp.touch(0o600)
        entries = _survey(store)
        total = sum(size for _, size, _ in entries)
        for _, size, folder in entries:
            if total <= allowed:
                break
            if not _is_in_use(folder):
                _discard(folder)
                total -= size
        _remove_abandoned(store)


def _is_in_use(folder: Path) -> bool:
    try:
        return time.time() - folder.stat().st_mtime < _IN_USE_SECONDS or holds.is_held(folder)
    except FileNotFoundError:  # Another process has just removed it.
        return False


def _remove_abandoned(store: Path) -> None:
    """Remove what killed builders left behind."""
    if not _is_trusted(store):
        return
    for path in store.iterdir():
        with contextlib.suppress(OSError):
            leftover = path.suffix in (".tmp", ".lock")
            if leftover and time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS:
                _remove(path)
