"""Samples go to the lines that take the time."""

import numpy as np
import pytest
from support.profiles import profile_kernel

from clscope.profiles.model import hot_lines

PERIOD = 0.0002


def sampled(source, work, **more):
    """A busy machine gives fewer samples, but in the same proportions."""
    run = profile_kernel(source, 4, 1, np.ones(4, "f4"), work, period=PERIOD, **more)
    assert run.profile.total_samples > 200
    return run.profile


def share(profile, *numbers):
    samples = sum(line.samples for line in hot_lines(profile) if line.line in numbers)
    return samples / profile.total_samples


TWO_LOOPS = """kernel void k(global float *a, int n) {
    float x = a[get_global_id(0)];
    for (int i = 0; i < 9 * n; i++)
        x = 1 / (x + 1);
    for (int i = 0; i < n; i++)
        x = 1 / (x + 1);
    a[get_global_id(0)] = x;
}"""


@pytest.mark.parametrize(
    ("work", "more"),
    [(2_000_000, {}), (2_000_000, {"counts": True}), (500, {"launches": 4000})],
    ids=["one launch", "with counts", "launches shorter than a period"],
)
def test_two_loops_share_the_time_nine_to_one(work, more):
    profile = sampled(TWO_LOOPS, work, **more)
    first, second = share(profile, 3, 4), share(profile, 5, 6)
    assert first + second > 0.85
    assert first / (first + second) == pytest.approx(0.9, abs=0.05)


def test_launches_in_step_with_the_period_get_true_shares():
    profile = sampled(TWO_LOOPS, 500, launches=4000, beat=round(PERIOD * 1e9))
    assert share(profile, 3, 4) / share(profile, 3, 4, 5, 6) == pytest.approx(0.9, abs=0.05)


def test_a_builtins_time_goes_to_the_line_and_the_inlined_function_that_call_it():
    source = """float shape(float x) {
        return tgamma(x);
    }
    kernel void k(global float *a, int n) {
        float x = a[get_global_id(0)];
        for (int i = 0; i < n; i++)
            x = shape(1.5f + x);
        a[get_global_id(0)] = x;
    }"""
    profile = sampled(source, 6_000_000)
    assert share(profile, 2) > 0.8
    kernel = profile.functions[0]
    assert (kernel.name, kernel.kind, kernel.calls) == ("k", "kernel", 1)
    assert kernel.inlined[0].name == "shape"
    call = next(line for line in kernel.lines if line.line == 7)
    assert call.inlined_samples == kernel.inlined[0].samples
    hottest = max(kernel.instructions, key=lambda instruction: instruction.samples)
    assert hottest.text.startswith("call")
    assert sum(each.samples for each in kernel.instructions) == kernel.samples


def test_a_slow_instruction_gets_its_own_samples():
    source = """kernel void k(global int *a, int n) {
        for (int i = 0; i < n; i++) {
            atomic_xchg(a, i);
            a[1] += i;
        }
    }"""
    hottest = max(sampled(source, 8_000_000).functions[0].instructions, key=lambda i: i.samples)
    assert (hottest.text.split()[0], hottest.frames[0].line) == ("xchg", 3)
