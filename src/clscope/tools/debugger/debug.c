/* The runtime's interface to gdb, for kernels that were compiled for debugging. They run on one
 * thread, on fibers.
 *
 * gdb keeps a breakpoint on `cs_debug_hook`, and reads and writes `cs_debug` when it stops there.
 * Each stop costs about a millisecond, so the tests of whether gdb needs one are made here. */
#include "debug_abi.h"

enum { STACK_GAP = 512 }; /* Bytes left free for the frame and the red zone that are in use. */

CS_API cs_debug_state cs_debug;

/* The work-item at the last debug point, to tell when the scheduler has switched. */
static struct {
    const cs_worker *worker;
    u64 serial;
    u32 item;
    bool stops;  /* What Python last answered: whether gdb is to stop. */
    void *fiber; /* The work-item's stack pointer, while Python runs. */
} last;

/* For a tool that keeps a log of its own in place of the events, and sets `cs_debug.count_logged`.
 * Python is called after each new entry, and again after the next barrier, since the tool may
 * report races only then. */
static struct {
    u32 count;           /* The entries that have been explained. */
    u64 serial, barrier; /* The group and its last barrier, when they were explained. */
    bool awaits_barrier;
} logged;

static u32 events_explained[CS_LIMIT_WORKERS];
static cs_entry *kernel;

/* The top of a new stack, in the free part of one that is in use down to about `used`. */
static char *stack_top_below(void *used)
{
    return (char *)(((uintptr_t)used - STACK_GAP) & -(uintptr_t)16);
}

CS_API __attribute__((noinline)) void cs_debug_hook(void)
{
    __asm__ volatile("nop" ::: "memory");
}

static void notify_gdb(u32 notice)
{
    cs_debug.notice = notice;
    cs_debug_hook();
}

static void call_kernel(cs_worker *w)
{
    kernel(w, w->current);
}

/* Takes the place of the job's entry, and runs the kernel on a nested stack. The kernel ends by
 * switching back here from `cs_debug_leave`, to the stack pointer in the fiber's `tool_data`. If it
 * returned instead, a `next` at its end would stop in the runtime; this way gdb sees only a call
 * that never returns. */
static void run_item(cs_worker *w, u32 item)
{
    void *start = cs_prepare_stack(stack_top_below(__builtin_frame_address(0)), call_kernel, w);
    cs_switch(&w->fibers[item].tool_data, start);
}

CS_API u32 cs_debug_run(const cs_job *job)
{
    static cs_job wrapped;
    wrapped = *job;
    wrapped.entry = run_item;
    kernel = job->entry;
    last.worker = NULL;
    memset(events_explained, 0, sizeof events_explained);
    logged.count = 0;
    logged.awaits_barrier = false;
    notify_gdb(CS_NOTICE_LAUNCH);
    u32 status = cs_run(&wrapped);
    cs_debug.context = NULL;
    notify_gdb(CS_NOTICE_END);
    return status;
}

static u32 log_count(void)
{
    return cs_debug.count_logged ? ((u32 (*)(void))cs_debug.count_logged)() : 0;
}

/* Whether the barrier that a log entry awaits has come, or its group has ended. */
static bool has_passed_barrier(const cs_worker *w)
{
    return logged.awaits_barrier &&
           (w->serial != logged.serial || w->clocks[CS_GLOBAL_CLOCK].barrier != logged.barrier);
}

static void call_python(cs_worker *w)
{
    bool synchronised = has_passed_barrier(w);
    logged.awaits_barrier = log_count() != logged.count || (logged.awaits_barrier && !synchronised);
    logged.count = log_count();
    logged.serial = w->serial;
    logged.barrier = w->clocks[CS_GLOBAL_CLOCK].barrier;
    last.stops = ((int (*)(bool))cs_debug.explain)(synchronised);
    void *ended;
    cs_switch(&ended, last.fiber);
}

/* Has Python turn the new events into findings, and returns whether gdb stopped for one. Python
 * needs more stack than a fiber has, so it runs on the free part of the thread's own. */
static bool explain_events(cs_worker *w)
{
    events_explained[w->number] = w->event_count;
    cs_switch(&last.fiber, cs_prepare_stack(stack_top_below(w->thread_stack), call_python, w));
    if (last.stops)
        notify_gdb(CS_NOTICE_FINDING);
    return last.stops;
}

/* Whether gdb has asked to be told when this work-item runs. */
static bool is_wanted(const cs_worker *w)
{
    const cs_context *c = &w->context;
    u64 id[3];
    for (int d = 0; d < 3; d++)
        id[d] = c->global_offset[d] + c->group_id[d] * c->enqueued_local_size[d] +
                w->items[w->current].local_id[d];
    for (u64 i = 0; i < cs_debug.wanted_count; i++)
        if (!memcmp(&cs_debug.wanted[3 * i], id, sizeof id))
            return true;
    return false;
}

/* Whether there is anything to explain now. An event that one work-item records about another, such
 * as divergence, is put off until that other one runs, so that gdb stops in it. */
static bool has_new_events(const cs_worker *w)
{
    if (log_count() != logged.count || has_passed_barrier(w))
        return true;
    if (events_explained[w->number] == w->event_count)
        return false;
    const cs_event *event = &w->events[events_explained[w->number]];
    return event->item == w->current || event->group != w->group ||
           w->positions[event->item].state != CS_STATE_READY;
}

/* Shows gdb the running worker, and notifies it if it has asked for that. `resume` is the address
 * in the kernel at which the work-item goes on. */
static __attribute__((noinline)) void reach_point(void *resume, u32 notice)
{
    cs_worker *w = cs_running_worker();
    cs_debug.resume = resume;
    cs_debug.context = &w->context;
    cs_debug.current = &w->current;
    cs_debug.positions = w->positions;
    cs_debug.parked = &w->fibers[0].pointer;
    cs_debug.parked_stride = sizeof(cs_fiber);
    bool switched = w != last.worker || w->current != last.item || w->serial != last.serial;
    last.worker = w;
    last.item = w->current;
    last.serial = w->serial;
    if (cs_debug.stop_next || (switched && (cs_debug.watching || is_wanted(w))))
        notify_gdb(notice);
    if (notice != CS_NOTICE_START && has_new_events(w))
        explain_events(w);
}

CS_API void cs_debug_enter(void)
{
    if (cs_debug.explain)
        reach_point(__builtin_return_address(0), CS_NOTICE_START);
}

/* Called wherever another work-item may just have run, or a check may just have failed.
 *
 * While gdb shows a suspended work-item, the processor holds that one's registers. If gdb then
 * resumes, it is that work-item which runs, as far as this call. gdb puts the running one back
 * here, so `notify_gdb` does not return. Only the general registers are put back, so nothing on the
 * way may touch the others. */
CS_API void cs_debug_point(void)
{
    if (cs_debug.viewing)
        notify_gdb(CS_NOTICE_VIEW_LEFT);
    if (cs_debug.explain)
        reach_point(__builtin_return_address(0), CS_NOTICE_RESUME);
}

/* Called at the kernel's end. The last work-item of a group has the async copies checked here,
 * while it still has a frame for gdb to stop in. This function returns only so that gdb can stop in
 * that frame, and is then called again. */
CS_API void cs_debug_leave(void)
{
    cs_worker *w = cs_running_worker();
    if (!cs_debug.explain)
        return;
    if (w->copy_count || w->pending_count) {
        u32 done = 0;
        for (u32 i = 0; i < w->size; i++)
            done += w->positions[i].state == CS_STATE_DONE;
        if (done == w->size - 1)
            cs_copies_finish(w);
    }
    cs_debug.resume = __builtin_return_address(0);
    void *ended;
    if (!has_new_events(w) || !explain_events(w))
        cs_switch(&ended, w->fibers[w->current].tool_data);
}

/* Called before `cs_stop` and `cs_trap`, which do not return, so that gdb can stop in the kernel.
 * They record the event again, so its count is taken back here. */
CS_API void cs_debug_ending(u32 kind, u64 site)
{
    cs_worker *w = cs_running_worker();
    if (!cs_debug.explain)
        return;
    cs_event *event = cs_record(w, kind, w->current, cs_site_number(site), 0, 0);
    if (!event)
        return;
    w->positions[w->current].site = cs_site_number(site);
    cs_keep_positions(w, event);
    cs_debug.resume = __builtin_return_address(0);
    explain_events(w);
    event->count--;
}
