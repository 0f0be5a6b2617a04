"""What the host could leave out or do otherwise, and the time that it would save."""

from collections.abc import Iterator

from clscope.profiles.kernels import Host, HostHint
from clscope.views.text import counted

_LEAST_SECONDS = 0.001
_LEAST_SHARE = 0.01
_MOST = 50


def host_hints(host: Host) -> tuple[HostHint, ...]:
    least = max(_LEAST_SECONDS, _LEAST_SHARE * host.seconds)
    found = (each for each in _all(host) if each.saving >= least)
    return tuple(sorted(found, key=lambda each: -each.saving)[:_MOST])


def _all(host: Host) -> Iterator[HostHint]:
    for moved in host.transfers:
        yield HostHint(
            "unchanged-transfer",
            f"{moved.unchanged:,} of {counted(moved.count, 'call')} of {moved.command} move the "
            "bytes that the buffer's last transfer moved, and no command has written it since",
            "transfer the data once, or only when it has changed",
            moved.unchanged_seconds,
            moved.called_at,
        )
    for wait in host.waits:
        yield HostHint(
            "blocking-in-loop",
            f"{wait.command} blocks {wait.count:,} times, and the device then has nothing to do",
            "enqueue the next work before you wait, or wait once after the loop",
            wait.avoidable_seconds,
            wait.called_at,
        )
    for build in host.builds:
        yield HostHint(
            "built-again",
            f"{build.subject} is built again {counted(build.repeats, 'time')}, from the same "
            "source and with the same options",
            "build it once, and keep the program and its context",
            build.repeat_seconds,
            build.called_at,
        )
