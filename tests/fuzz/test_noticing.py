"""The fuzzer notices what it is there to notice."""

import os
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from fuzz import adapter
from fuzz.child import CallFailed, Child
from fuzz.generator import generate
from fuzz.language import syntax as s
from fuzz.language.types import UINT, Pointer
from fuzz.launch import Buffer, Fault, Launch, Observed, Range, View
from fuzz.model import Unpredictable
from fuzz.model.interpreter import predict
from fuzz.model.memory import Layout, Memory
from fuzz.report import Report
from fuzz.shrink import shrink
from fuzz.trials import CHECK_SETS, FORMS, Trial, mismatch, trials_for
from fuzz.worker import Verdict

TRIAL = Trial("general", "all", 1)


def first_case(suits):
    return next(case for case in map(generate, count()) if suits(case))


def test_one_wrong_bit_is_a_difference():
    case = first_case(lambda case: not case.bug)
    (expected, *_), (observed,) = case.expected, adapter.run(case.source, case.launches[:1], TRIAL)
    assert mismatch(expected, observed, CHECK_SETS["all"]) is None
    number, known = next((n, known) for n, (_, known) in enumerate(expected.buffers) if known.any())
    observed.buffers[number][known.argmax()] ^= 1
    assert f"1 bytes of buffer {number} differ" in mismatch(expected, observed, CHECK_SETS["all"])


def test_a_missed_or_misplaced_finding_is_a_difference():
    case = first_case(lambda case: case.bug)
    expected, checks = next(each for each in case.expected if each.faults), [case.bug.check]
    moved = frozenset(fault._replace(line=fault.line + 1) for fault in expected.faults)
    assert mismatch(expected, Observed([], expected.faults), checks) is None
    assert mismatch(expected, Observed([]), checks).endswith("got none")
    assert mismatch(expected, Observed([], moved), checks).startswith("findings:")
    assert "expected none" in mismatch(expected, Observed([], expected.faults), [])


def test_every_form_meets_every_set_of_checks():
    case = first_case(lambda case: not case.bug)
    trials = [t for n in range(18) for t in trials_for(replace(case, seed=n), FORMS, False)]
    assert {trial[:2] for trial in trials} == {t[:2] for t in trials_for(case, FORMS, True)}
    assert {trial.threads for trial in trials} == {1, 2, 3}


def test_a_child_outlives_a_crash_and_an_exception():
    child = Child({}, seconds=120)
    with pytest.raises(CallFailed, match="crash: exit status 3"):
        child.call(os._exit, 3)
    with pytest.raises(CallFailed, match="exception: ValueError"):
        child.call(int, "x")
    assert child.call(abs, -1) == 1
    child.close()


def test_a_hang_is_ended():
    with pytest.raises(CallFailed, match="hang"):
        Child({}, seconds=0.1).call(time.sleep, 600)


def test_a_difference_is_shrunk_and_saved(tmp_path, capsys):
    def has_barrier(case):
        return any(isinstance(statement, s.Barrier) for statement in case.kernel.body)

    case = first_case(lambda case: has_barrier(case) and len(case.kernel.body) > 5)
    small = shrink(case, has_barrier, seconds=120)
    assert (len(small.kernel.body), len(small.launches)) == (1, 1)
    report = Report(1, tmp_path)
    report.add(Verdict(case, [TRIAL], {TRIAL: "crash: SIGSEGV"}, (small, "crash: SIGSEGV")))
    assert report.differing == [case.seed]
    assert "DIFFERENCE (general, checks all, threads 1) crash" in capsys.readouterr().out
    assert (tmp_path / f"{case.seed}.cl").read_text().startswith(case.source)
    assert (tmp_path / f"{case.seed}-shrunk.cl").read_text().startswith(small.source)


def test_the_model_refuses_atomics_whose_order_matters():
    memory = Memory(Range((2,), (1,), (0,)), (Buffer(np.zeros(8, "u1"), False),))
    memory.add_view(View(0, 0, 8))
    memory.allocate()
    items, values, word = np.arange(2), np.ones((2, 1), "i4"), Layout(np.dtype("i4"), (0,))
    first, second = (np.array([[0, offset]] * 2) for offset in (0, 4))
    memory.combine(1, items, first, word, values, np.bitwise_or)
    memory.combine(2, items, second, word, values, np.minimum)
    with pytest.raises(Unpredictable, match="two kinds of atomic"):
        memory.combine(3, items, first, word, values, np.minimum)


def test_the_model_leaves_room_for_either_way_of_a_branch_on_an_unset_value():
    out, unset = s.Variable(Pointer(UINT, "global"), "out"), s.Variable(UINT, "x")
    launch = Launch(Range((1,), (1,), (0,)), (Buffer(np.zeros(16, "u1")),), (View(0, 0, 16),))
    declare, store = s.Let(unset, None), s.Store(s.subscript(out, 2), s.literal(UINT, 1))

    def predicted(*blocks):
        branch = s.If(s.compare(unset, ">", 5), *blocks)
        lines = {declare: 1, branch: 2, store: 3}
        return predict(s.Kernel("k", (out,), (declare, branch)), lines, launch)

    expected = predicted((store,))
    assert (expected.faults, expected.extents) == ({Fault("uninitialized", 2)}, {"out": 12})
    with pytest.raises(Unpredictable, match="between two blocks"):
        predicted((), (store,))
