"""`missing-flush`: a runtime may hold a queue's commands back until the queue is flushed.

A blocking call flushes its own queue, and so does releasing one (OpenCL 3.0, section 5.15).
"""

from clscope.device.host.records import QueueRecord, Record
from clscope.device.host.reports import Reports, at, finding
from clscope.device.sites import CallSite

_BATCHES = "a runtime that sends commands in batches may never start it"


def is_flushed(record: Record) -> bool:
    return record.number <= record.queue.flushed


def note_wait_list(record: Record, awaited: Record) -> None:
    if awaited.queue is not record.queue and not is_flushed(awaited):
        known = record.queue.needs.get(awaited.queue)
        if known is None or is_flushed(known[1]):
            record.queue.needs[awaited.queue] = record, awaited


def check_wait(reports: Reports | None, queue: QueueRecord, number: int) -> None:
    """The host has waited for the queue's commands up to this number."""
    work = [(queue, number)]
    while work:
        queue, number = work.pop()
        for other, (waiter, awaited) in list(queue.needs.items()):
            if waiter.number <= number:
                del queue.needs[other]
                work.append((other, awaited.number))
                if reports and not is_flushed(awaited):
                    _report_wait(reports, waiter, awaited)


def _report_wait(reports: Reports, waiter: Record, awaited: Record) -> None:
    reports.send(
        ("missing-flush", waiter.command.site, awaited.command.site),
        lambda: finding(
            "missing-flush",
            f"{waiter.title} waits for a command of another queue, which was never flushed",
            site=waiter.command.site,
            label="its wait list has that command's event",
            other=awaited.command.site,
            other_label=f"{awaited.title} is enqueued here",
            notes=(_BATCHES,),
            help=f"call clFlush on that queue, after {awaited.title}{at(awaited.command.site)}",
            cause="wait-list",
        ),
    )


def report_polling(reports: Reports, site: CallSite, record: Record) -> None:
    reports.send(
        ("missing-flush", site, record.command.site),
        lambda: finding(
            "missing-flush",
            f"the host polls {record.title}, whose queue was never flushed",
            site=site,
            label="this asks for its status again and again",
            other=record.command.site,
            other_label="enqueued here",
            notes=(_BATCHES,),
            help="call clFlush on the queue before the loop",
            cause="polling",
        ),
    )
