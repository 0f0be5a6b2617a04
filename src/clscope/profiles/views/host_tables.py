"""The tables of the host's side: what it launched, moved and built, and who waited for whom."""

from clscope.profiles.kernels import Host, HostLine, Idle, Waits
from clscope.profiles.views.tables import Figure, ProfileCell, ProfileTable, duration, exact, share
from clscope.views import units


def all_tables(host: Host) -> list[ProfileTable]:
    return [table(host) for table in (launches, transfers, waits, idle, builds)]


def _place(line: HostLine | None) -> str:
    return line.brief if line else "-"


def _mean(seconds: float, count: int) -> Figure:
    return duration(seconds / max(count, 1))


def launches(host: Host) -> ProfileTable:
    rows: list[list[ProfileCell]] = [
        [
            duration(each.seconds),
            exact(each.count),
            duration(each.shortest),
            _mean(each.seconds, each.count),
            duration(each.longest),
            _mean(each.queued_seconds + each.submitted_seconds, each.count),
            Figure(units.extent(each.global_size), each.work_items),
            Figure(units.extent(each.local_size) or "any", each.group_size),
            each.kernel,
            _place(each.called_at),
        ]
        for each in host.launches
    ]
    times = ("time", "launches", "shortest", "mean", "longest", "delay")
    headings = (*times, "global", "local", "kernel", "host line")
    if not host.device:
        return ProfileTable("launches", "Launches", headings, rows).without("delay")
    remark = "the delay is the mean time from the call to the start"
    return ProfileTable("launches", "Launches", headings, rows, remark)


def transfers(host: Host) -> ProfileTable:
    def rate(size: int, seconds: float) -> Figure:
        value = size / seconds if seconds else 0
        return Figure(f"{units.size(round(value))}/s" if value else "-", value)

    rows: list[list[ProfileCell]] = [
        [
            duration(each.seconds),
            exact(each.count),
            exact(each.bytes),
            Figure(units.size(each.bytes / max(each.count, 1)), each.bytes / max(each.count, 1)),
            rate(each.bytes, each.seconds),
            each.command,
            _place(each.called_at),
        ]
        for each in host.transfers
    ]
    headings = ("time", "calls", "bytes", "each", "bandwidth", "command", "host line")
    table = ProfileTable("transfers", "Transfers", headings, rows)
    return table if host.device else table.without("bandwidth")


def _pause_row(pause: Waits | Idle, host: Host) -> list[ProfileCell]:
    return [
        share(pause.seconds, host.seconds),
        duration(pause.seconds),
        exact(pause.count),
        duration(pause.longest),
        pause.command,
        _place(pause.called_at),
    ]


def waits(host: Host) -> ProfileTable:
    rows = [_pause_row(each, host) for each in host.waits]
    headings = ("of run", "time", "calls", "longest", "in", "host line")
    return ProfileTable("waits", "Where the host waited", headings, rows)


def idle(host: Host) -> ProfileTable:
    rows = [_pause_row(each, host) for each in host.idle]
    headings = ("of run", "time", "gaps", "longest", "until", "host line")
    remark = "between its first command and its last"
    return ProfileTable("idle", "Where the device stood idle", headings, rows, remark)


def builds(host: Host) -> ProfileTable:
    rows: list[list[ProfileCell]] = [
        [
            duration(each.seconds),
            exact(each.count),
            each.command,
            each.subject,
            _place(each.called_at),
            each.options,
        ]
        for each in host.builds
    ]
    headings = ("time", "calls", "step", "of", "host line", "options")
    remark = "" if host.device else "machine code is made at a first launch; both steps are cached"
    return ProfileTable("builds", "Builds", headings, rows, remark)
