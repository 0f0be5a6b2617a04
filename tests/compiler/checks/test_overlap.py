"""Groups and work-items that wait for each other, or that take their work from an atomic."""

import numpy as np
import pytest
from support.kernels import run_kernel

SETTINGS = [
    {"threads": 1},
    {"threads": 2, "specialise": "always"},
    {"threads": 16},
    {"debug": True},
]
every_setting = pytest.mark.parametrize("settings", SETTINGS, ids=str)

LEADER_TAKES = """local int taken;
    for (;;) {{
        if (!l) taken = {take};
        barrier({fence}); int job = taken; barrier({fence});
        if (job >= jobs) break;
        JOB
    }}"""
QUEUES = {
    "the leader takes": LEADER_TAKES.format(take="atomic_inc(next)", fence="CLK_LOCAL_MEM_FENCE"),
    "behind global fences": LEADER_TAKES.format(
        take="atomic_inc(next)", fence="CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
    ),
    "in a helper": LEADER_TAKES.format(take="take(next)", fence="CLK_LOCAL_MEM_FENCE"),
    "only the leader works": "if (!l) for (int job; (job = atomic_inc(next)) < jobs;) JOB",
    "each claims a flag": "if (!l) for (int job = 0; job < jobs; job++)"
    " if (!atomic_cmpxchg(&next[job], 0, 1)) JOB",
}


def run_queue(body, job, size, local, jobs, **settings):
    source = f"""#define JOB {job}
        int take(global int *next) {{ return atomic_add(next, 1); }}
        kernel void k(global int *next, global int *totals, int jobs) {{
        int l = get_local_id(0); {body} }}"""
    buffers = np.zeros(jobs, "i4"), np.zeros(max(jobs, local), "i4")
    return run_kernel(source, size, local, *buffers, jobs, **settings)


@every_setting
@pytest.mark.parametrize("groups", [2, 40])
@pytest.mark.parametrize("queue", QUEUES)
def test_two_jobs_that_race_are_enough(queue, groups, settings):
    run = run_queue(QUEUES[queue], "totals[l] += job + 1;", 8 * groups, 8, 2, **settings)
    assert set(run.kinds) == {"data-race"}


@every_setting
@pytest.mark.parametrize("queue", QUEUES)
def test_each_job_is_done_once_and_raises_no_alarm(queue, settings):
    run = run_queue(QUEUES[queue], "{ if (!l) totals[job] += job; }", 96, 8, 3000, **settings)
    assert (run.kinds, run.arrays[1].tolist()) == ([], list(range(3000)))


@every_setting
@pytest.mark.parametrize(
    "body",
    [
        "for (int job; (job = atomic_inc(next)) < jobs;) JOB",
        "for (int job = 0; job < jobs; job++) if (!atomic_xchg(&next[job], 1)) JOB",
        "local int n; if (!l) n = 0; barrier(CLK_LOCAL_MEM_FENCE);"
        "for (int job; (job = atomic_inc(&n)) < jobs;) JOB",
    ],
)
def test_the_work_items_of_one_group_overlap_too(body, settings):
    run = run_queue(body, "totals[0] += job + 1;", 8, 8, 2, **settings)
    assert set(run.kinds) == {"data-race"}


@every_setting
def test_groups_keep_their_own_local_memory_while_they_wait_for_later_ones(settings):
    source = """kernel void k(volatile global int *arrived, global int *out) {
        local int mine;
        if (!get_local_id(0)) {
            mine = get_group_id(0);
            atomic_inc(arrived);
            while (atomic_or(arrived, 0) < get_num_groups(0));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = mine; }"""
    buffers = np.zeros(1, "i4"), np.zeros(400, "i4")
    run = run_kernel(source, 400, 4, *buffers, kernel_timeout=60, **settings)
    assert (run.kinds, run.arrays[1].tolist()) == ([], [i // 4 for i in range(400)])


def test_large_groups_that_all_wait_do_not_use_up_the_mappings_of_the_process():
    source = """kernel void k(volatile global int *arrived) {
        if (!get_local_id(0)) {
            atomic_inc(arrived);
            while (atomic_or(arrived, 0) < get_num_groups(0));
        }
        barrier(CLK_GLOBAL_MEM_FENCE); }"""
    run = run_kernel(source, 40 * 1024, 1024, np.zeros(1, "i4"), threads=2, kernel_timeout=60)
    assert (run.kinds, run.arrays[0].tolist()) == ([], [40])


@every_setting
def test_a_lock_is_not_kept_by_a_group_that_was_paused(settings):
    source = """kernel void k(global int *lock, global int *total) {
        for (int n = 0; n < 100; n++) {
            while (atomic_cmpxchg(lock, 0, 1));
            *total += 1;
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            atomic_xchg(lock, 0);
        } }"""
    buffers = np.zeros(1, "i4"), np.zeros(1, "i4")
    run = run_kernel(source, 256, 8, *buffers, kernel_timeout=60, **settings)
    assert (run.kinds, run.arrays[1].tolist()) == ([], [25600])
