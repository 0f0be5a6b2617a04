"""The arithmetic on a log's times, on entries whose answers can be worked out by hand."""

import numpy as np

from clscope.tools.profiler.host import intervals
from clscope.tools.profiler.host.log import EntryFlag, EntryKind
from clscope.tools.profiler.host.totals import SIGNED_ENTRY


def launches(**columns):
    entries = np.zeros(len(next(iter(columns.values()))), SIGNED_ENTRY)
    entries["kind"] = EntryKind.LAUNCH
    for name, values in columns.items():
        entries[name] = values
    return entries


def test_each_queues_clock_is_moved_by_its_closest_call():
    entries = launches(
        called=[100, 200, 300], queued=[5007, 5102, 10], ended=[5050, 5150, 40], queue=[1, 1, 2]
    )
    intervals.move_to_host_clock(entries)
    assert entries["ended"].tolist() == [148, 248, 330]


def test_commands_that_overlap_leave_no_gap():
    entries = launches(started=[10, 20, 70, 0, 45], ended=[40, 30, 80, 0, 50])
    since, enders = intervals.gaps(entries, busy_until=4)
    assert (since.tolist(), enders.tolist()) == ([4, 40, 50], [0, 4, 2])


def test_a_launch_without_an_event_gets_the_times_of_those_sampled_around_it():
    skipped = EntryFlag.ESTIMATED | EntryFlag.UNTIMED
    entries = launches(
        called=[0, 100, 200, 300, 400],
        started=[10, 0, 230, 0, 430],
        ended=[99, 0, 234, 0, 436],
        flags=[0, skipped, 0, skipped, 0],
    )
    intervals.estimate(entries, means := {})
    assert entries["started"].tolist() == [10, 120, 230, 330, 430]
    assert entries["ended"].tolist() == [99, 125, 234, 335, 436]
    later = launches(called=[500], flags=[skipped])
    intervals.estimate(later, means)
    assert (later["ended"].tolist(), later["flags"].tolist()) == ([505], [EntryFlag.ESTIMATED])
