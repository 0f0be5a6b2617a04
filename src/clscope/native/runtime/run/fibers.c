/* A cooperative round-robin scheduler of fibers: work-items with stacks of their own, for kernels
 * that cannot be split into loops.
 *
 * The work-items run in order, each until it reaches a barrier, yields or ends, and it then
 * switches straight to the next. A sub-group goes as far as it can by itself before the next one
 * starts. The last of a round checks for divergence and releases the work-group's barrier. A work-item that ends hands its stack on, so a kernel that never waits needs only
 * one. */
#include "races.h"

#include <sys/mman.h>

enum {
    PAGE = 4096,
    STALL_YIELDS = 512, /* Idle yields, beyond four for each work-item, that make a stall. */
    EARLY_CLAIMS = 256, /* How many of a worker's claims may end its time slice. */
    POLLS_PER_TIME_SLICE = 1024,
    NO_ITEM = CS_LIMIT_GROUP_SIZE,
    MOST_GUARDS = 16384, /* Each guard page adds two mappings, and a process may have 65,530. */
};

/* The guard pages of all workers, of which there may be many more than threads. */
static size_t guards_in_use;

static void release_stacks(cs_worker *w)
{
    cs_release(&w->stacks);
    __atomic_fetch_sub(&guards_in_use, w->stack_guards, __ATOMIC_RELAXED);
    w->stack_size = w->stack_count = w->stack_guards = 0;
}

/* Puts a guard page below each stack, unless that would take more than the process can spare. */
static void guard_stacks(cs_worker *w)
{
    if (__atomic_add_fetch(&guards_in_use, w->stack_count, __ATOMIC_RELAXED) > MOST_GUARDS) {
        __atomic_fetch_sub(&guards_in_use, w->stack_count, __ATOMIC_RELAXED);
        return;
    }
    w->stack_guards = w->stack_count;
    for (size_t i = 0; i < w->stack_count; i++)
        mprotect(w->stacks.bytes + i * w->stack_size, PAGE, PROT_NONE);
}

/* Reserves a stack for each work-item. The three extra pages are for the guard page, the offset in
 * `take_stack`, and rounding down. */
void cs_prepare_fibers(cs_worker *w)
{
    const u64 *local = w->job->local_size;
    size_t count = local[0] * local[1] * local[2];
    size_t size = (w->job->stack_bytes + 3 * PAGE) & -(size_t)PAGE;
    if (size > w->stack_size || count > w->stack_count) {
        release_stacks(w);
        if (!cs_reserve(&w->stacks, size * count))
            cs_exhausted(w, size * count);
        w->stack_size = size;
        w->stack_count = count;
        guard_stacks(w);
    }
    w->stacks_used = w->free_count = 0;
}

static char *take_stack(cs_worker *w)
{
    if (w->free_count)
        return w->free_stacks[--w->free_count];
    /* Cache colouring: each top is offset by one of 32 multiples of 128 bytes, or all would compete
     * for the same cache sets. */
    u32 number = ++w->stacks_used;
    return w->stacks.bytes + number * w->stack_size - number * 7 % 32 * 128;
}

static bool is_waiting(const cs_position *position)
{
    return position->state == CS_STATE_AT_BARRIER || position->state == CS_STATE_AT_SUB_BARRIER;
}

static void report_divergence(cs_worker *w, u32 waiting, u32 other)
{
    u32 other_site = is_waiting(&w->positions[other]) ? w->positions[other].site : 0;
    cs_event *event = cs_record(w, CS_KIND_DIVERGENCE, waiting, w->positions[waiting].site, other_site, 0);
    if (event) {
        event->other_item = other;
        event->values.divergence.flags = w->fibers[waiting].flags;
        event->values.divergence.other_flags = w->fibers[other].flags;
        cs_keep_positions(w, event);
    }
    w->diverged = true;
}

/* Releases a barrier: those of the work-items from `first` to `end` that are in `state` become
 * ready. If the others are anywhere else, that is reported as divergence. */
static void release_waiting(cs_worker *w, u32 first, u32 end, u32 state)
{
    u32 leader = first;
    while (w->positions[leader].state != state)
        leader++;
    cs_position position = w->positions[leader];
    u32 flags = w->fibers[leader].flags;
    bool compares = !w->hooks->compare_barriers;
    if (cs_unlikely(!compares))
        w->hooks->compare_barriers(w, leader, first, end);
    for (u32 i = first; compares && i < end && !w->diverged; i++)
        if (memcmp(&w->positions[i], &position, sizeof position))
            report_divergence(w, leader, i);
    /* Copies come first, since different copies give different events and so different flags. */
    if (state == CS_STATE_AT_BARRIER)
        cs_copies_at_barrier(w);
    for (u32 i = first; compares && i < end && !w->diverged; i++)
        if (w->fibers[i].flags != flags)
            report_divergence(w, leader, i);

    if (flags & CS_IS_COLLECTIVE) {
        cs_combine(w, first, end);
        flags = 0;
    }
    if (state == CS_STATE_AT_BARRIER)
        cs_pass_barrier(w, flags);
    else
        cs_pass_sub_barrier(w, first / w->job->sub_group_size, flags);
    for (u32 i = first; i < end; i++)
        if (w->positions[i].state == state)
            w->positions[i].state = CS_STATE_READY;
}

/* A bit for each state that one of the work-items from `first` to `end` is in. */
static u32 states_of(const cs_worker *w, u32 first, u32 end)
{
    u32 states = 0;
    for (u32 i = first; i < end; i++)
        states |= 1u << w->positions[i].state;
    return states;
}

/* Called when each ready work-item of the sub-group that ends at `end` has had a time slice. If
 * they all wait, and some only for each other, those go on. Returns where to look for the next
 * work-item to run. */
static u32 end_sub_group_round(cs_worker *w, u32 end)
{
    u32 first = (end - 1) & -w->job->sub_group_size, states = states_of(w, first, end);
    if (states & 1u << CS_STATE_READY)
        return end;
    if (states & 1u << CS_STATE_AT_STEP)
        cs_release_step(w, first, end);
    else if (states & 1u << CS_STATE_AT_SUB_BARRIER)
        release_waiting(w, first, end, CS_STATE_AT_SUB_BARRIER);
    else
        return end;
    return first;
}

/* Called when each ready work-item has had a time slice. Releases the barrier if no ready work-item
 * can still reach it, and returns whether any work-item can go on. */
static bool end_round(cs_worker *w)
{
    u32 states = states_of(w, 0, w->size);
    if (states & 1u << CS_STATE_READY)
        return true;
    if (!(states & 1u << CS_STATE_AT_BARRIER))
        return false;
    release_waiting(w, 0, w->size, CS_STATE_AT_BARRIER);
    return true;
}

/* The next work-item that is new or ready, or NO_ITEM when all have ended. */
CS_INLINE u32 next_item(cs_worker *w)
{
    for (u32 item = w->current + 1;; item++) {
        if (cs_unlikely(w->waits_in_sub_groups) &&
            (item == w->size || !(item & (w->job->sub_group_size - 1))))
            item = end_sub_group_round(w, item);
        if (item == w->size) {
            if (!end_round(w))
                return NO_ITEM;
            item = 0;
        }
        if (w->positions[item].state <= CS_STATE_READY)
            return item;
    }
}

static void run_items(cs_worker *w);

CS_INLINE void switch_to(cs_worker *w, void **parked, u32 item)
{
    cs_fiber *fiber = &w->fibers[item];
    if (w->positions[item].state == CS_STATE_NEW) {
        fiber->stack = take_stack(w);
        fiber->pointer = cs_prepare_stack(fiber->stack, run_items, w);
    }
    w->current = item;
    cs_switch(parked, fiber->pointer);
}

/* The bottom frame of a fiber. It runs one new work-item after another on the same stack, and gives
 * the stack up when the next to run already has its own. */
static void run_items(cs_worker *w)
{
    char *stack = w->fibers[w->current].stack;
    u32 item = w->current;
    do {
        w->current = item;
        w->fibers[item].stack = stack;
        w->fibers[item].copies = 0;
        w->positions[item].state = CS_STATE_READY;
        ((cs_entry *)w->job->entry)(w, item);
        w->positions[item].state = CS_STATE_DONE;
        item = next_item(w);
    } while (item != NO_ITEM && w->positions[item].state == CS_STATE_NEW);

    void *ended;
    w->free_stacks[w->free_count++] = stack;
    if (item == NO_ITEM)
        cs_switch(&ended, w->group_loop_stack);
    else
        switch_to(w, &ended, item);
}

void cs_run_fibers(cs_worker *w)
{
    memset(w->positions, 0, w->size * sizeof *w->positions);
    w->copy_count = w->pending_count = 0;
    w->events_issued = w->idle_yields = 0;
    w->waits_in_sub_groups = false;
    if (w->job->in_lock_step)
        cs_lock_step_begin_group(w);
    switch_to(w, &w->group_loop_stack, 0);
    cs_copies_finish(w);
}

/* Suspends the work-item in `state`, and returns when it is scheduled again. */
void cs_wait(cs_worker *w, u32 item, u64 site, u64 iteration, u32 state, u32 flags)
{
    w->positions[item] = (cs_position){state, cs_site_number(site), iteration};
    w->fibers[item].flags = flags;
    w->waits_in_sub_groups |= state == CS_STATE_AT_SUB_BARRIER || state == CS_STATE_AT_STEP;
    u32 next = next_item(w);
    if (next != item)
        switch_to(w, &w->fibers[item].pointer, next);
}

/* `iteration` tells the iterations of the loops around the barrier apart. */
CS_API void cs_barrier(cs_worker *w, u32 item, u64 site, u64 iteration, u32 flags, u32 sub_group)
{
    u32 state = sub_group ? CS_STATE_AT_SUB_BARRIER : CS_STATE_AT_BARRIER;
    cs_wait(w, item, site, iteration, state, flags & ~CS_IS_COLLECTIVE);
}

/* Called from a spin loop, where the work-item may be waiting for another one's write. `is_idle`
 * says that the loop does nothing but wait, and then other groups get to run too. */
CS_API void cs_yield(cs_worker *w, u32 item, u64 site, u32 is_idle)
{
    if (is_idle) {
        bool is_stalled = ++w->idle_yields % (STALL_YIELDS + 4 * w->size) == 0;
        cs_let_others_run(w, is_stalled ? CS_STALLED : CS_SPINNING);
    }
    cs_wait(w, item, site, 0, CS_STATE_READY, 0);
}

/* Called when a work-item has read an atomic or volatile variable in a loop. If it changed the
 * variable too, it may have `claimed` a piece of work from a shared queue.
 *
 * On a GPU the next piece would go to another work-item while this one is being done, and only then
 * can the two race. So a worker's first claims yield, which deals the pieces out to all groups and
 * work-items. Apart from that, a yield every so many calls keeps a paused group from holding a lock
 * for ever. */
CS_API void cs_give_way(cs_worker *w, u32 item, u64 site, u32 claimed)
{
    if (cs_unlikely(++w->polls % POLLS_PER_TIME_SLICE == 0))
        cs_let_others_run(w, CS_YIELDED);
    if (cs_likely(w->claims >= EARLY_CLAIMS || !claimed))
        return;
    u32 claims = ++w->claims;
    /* A hash picks one claim in four that does not yield to other groups. Otherwise pieces a fixed
     * distance apart would always go to the same group. */
    bool keeps_running = claims > 1 && (claims * 0x9E3779B1 + w->number * 0x85EBCA77) >> 30 == 0;
    if (!keeps_running)
        cs_let_others_run(w, CS_YIELDED);
    if (w->job->uses_fibers && w->job->claims_work)
        cs_wait(w, item, site, 0, CS_STATE_READY, 0);
}
