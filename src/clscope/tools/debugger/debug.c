/* Where kernels that were compiled for debugging meet gdb. They run on one thread, on fibers.
 *
 * gdb keeps a breakpoint on `cs_debug_hook`, and reads and writes `cs_debug`. A visit costs about
 * a millisecond, so the tests of whether gdb cares are made here. */
#include "debug_abi.h"

enum { CLEARANCE = 512 };

CS_API cs_debug_state cs_debug;

static struct {
    const cs_worker *worker;
    u64 serial;
    u32 item;
    bool stops;
    void *fiber;
} last;

/* A tool that keeps a log of its own, in place of the events, gives `cs_debug.count_logged`. It is
 * also called upon at the barrier after each entry, since it may report races only then. */
static struct {
    u32 count;           /* The entries that have been explained. */
    u64 serial, barrier; /* Where the last of them came. */
    bool awaits_barrier;
} logged;

static u32 events_explained[CS_LIMIT_WORKERS];
static cs_entry *kernel;

/* The top of a new stack, in the free part of one that is in use down to about `used`. */
static char *below(void *used)
{
    return (char *)(((uintptr_t)used - CLEARANCE) & -(uintptr_t)16);
}

CS_API __attribute__((noinline)) void cs_debug_hook(void)
{
    __asm__ volatile("nop" ::: "memory");
}

static void tell(u32 notice)
{
    cs_debug.notice = notice;
    cs_debug_hook();
}

static void call_kernel(cs_worker *w)
{
    kernel(w, w->current);
}

/* A kernel ends by switching back here from `cs_debug_leave`. If it returned, a `next` at its end
 * would stop in the runtime. As it is, gdb waits for a call that never returns. The fiber's
 * `tool_data` is the stack pointer to switch to. */
static void run_item(cs_worker *w, u32 item)
{
    void *start = cs_prepare_stack(below(__builtin_frame_address(0)), call_kernel, w);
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
    tell(CS_NOTICE_LAUNCH);
    u32 status = cs_run(&wrapped);
    cs_debug.context = NULL;
    tell(CS_NOTICE_END);
    return status;
}

static u32 log_count(void)
{
    return cs_debug.count_logged ? ((u32 (*)(void))cs_debug.count_logged)() : 0;
}

static bool has_synchronised(const cs_worker *w)
{
    return logged.awaits_barrier &&
           (w->serial != logged.serial || w->clocks[CS_GLOBAL_CLOCK].barrier != logged.barrier);
}

static void call_python(cs_worker *w)
{
    bool synchronised = has_synchronised(w);
    logged.awaits_barrier = log_count() != logged.count || (logged.awaits_barrier && !synchronised);
    logged.count = log_count();
    logged.serial = w->serial;
    logged.barrier = w->clocks[CS_GLOBAL_CLOCK].barrier;
    last.stops = ((int (*)(bool))cs_debug.explain)(synchronised);
    void *ended;
    cs_switch(&ended, last.fiber);
}

/* Python needs more stack than a fiber has, so it runs on the free part of its thread's own.
 * Returns whether gdb will stop. */
static bool explain_events(cs_worker *w)
{
    events_explained[w->number] = w->event_count;
    cs_switch(&last.fiber, cs_prepare_stack(below(w->thread_stack), call_python, w));
    if (last.stops)
        tell(CS_NOTICE_FINDING);
    return last.stops;
}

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

/* What one work-item finds about another, such as divergence, waits for that one's turn. */
static bool has_news(const cs_worker *w)
{
    if (log_count() != logged.count || has_synchronised(w))
        return true;
    if (events_explained[w->number] == w->event_count)
        return false;
    const cs_event *event = &w->events[events_explained[w->number]];
    return event->item == w->current || event->group != w->group ||
           w->positions[event->item].state != CS_STATE_READY;
}

static __attribute__((noinline)) void arrive(void *resume, u32 notice)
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
        tell(notice);
    if (notice != CS_NOTICE_START && has_news(w))
        explain_events(w);
}

CS_API void cs_debug_enter(void)
{
    if (cs_debug.explain)
        arrive(__builtin_return_address(0), CS_NOTICE_START);
}

/* While gdb shows a parked work-item, the processor holds that one's registers, and it is that one
 * which goes on, as far as this call. gdb then puts the running one back: `tell` does not return.
 * Only the general registers are put back, so nothing on the way may touch the others. */
CS_API void cs_debug_point(void)
{
    if (cs_debug.viewing)
        tell(CS_NOTICE_VIEW_LEFT);
    if (cs_debug.explain)
        arrive(__builtin_return_address(0), CS_NOTICE_RESUME);
}

/* The last work-item of a group has its copies checked while it still has a frame to stop in.
 * It returns only to stop there, and is then called again. */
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
    if (!has_news(w) || !explain_events(w))
        cs_switch(&ended, w->fibers[w->current].tool_data);
}

/* Comes before `cs_stop` and `cs_trap`, which do not return, and which count the event again. */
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
