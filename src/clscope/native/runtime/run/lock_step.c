/* Lock step, for `--warp`: the work-items of a sub-group, here called the lanes of a warp, all
 * finish one access to shared memory before any of them begins the next.
 *
 * Compiled code calls `cs_step` before each such access, and wherever lanes that took different
 * branches come together again. The compiler numbers these steps so that a join comes after both
 * arms of its branch (see targets/cpu/lock_step.py). Running the lanes at the lowest number first
 * is then all that it takes to make them reconverge.
 *
 * For the race check, two lanes' accesses are ordered if the lanes were at one step together in
 * between. So the two arms of a branch are not ordered: a GPU may run either first. */
#include "races.h"

/* A lane's vector clock: when it was last together with each lane of its warp, directly or through
 * others. The times count from the group's start, and so serve for both memories. */
static u64 *times_together(const cs_worker *w, u32 item)
{
    return (u64 *)w->together.bytes + (size_t)item * w->job->sub_group_size;
}

void cs_lock_step_begin_group(cs_worker *w)
{
    size_t size = sizeof(u64) * w->size * w->job->sub_group_size;
    if (!cs_reserve(&w->together, size))
        cs_exhausted(w, size);
    memset(w->together.bytes, 0, size);
    for (u32 i = 0; i < w->size; i++) {
        w->fibers[i].first_step = 0;
        w->fibers[i].took_last_step = false;
    }
}

bool cs_were_together_since(const cs_worker *w, u32 item, const cs_clock *clock, u64 record)
{
    return record - clock->start < times_together(w, item)[cs_item_of(record) % w->job->sub_group_size];
}

/* Joins the vector clocks of the lanes with `took_last_step`, which are together now. */
static void note_together(cs_worker *w, u32 first, u32 end)
{
    const cs_clock *clock = &w->clocks[CS_LOCAL_CLOCK];
    u64 joined[CS_LIMIT_WIDEST_SUB_GROUP];
    for (u32 lane = 0; lane < end - first; lane++) {
        bool is_present = w->fibers[first + lane].took_last_step;
        joined[lane] = is_present ? clock->now - clock->start : 0;
        for (u32 i = first; !is_present && i < end; i++)
            if (w->fibers[i].took_last_step && times_together(w, i)[lane] > joined[lane])
                joined[lane] = times_together(w, i)[lane];
    }
    for (u32 i = first; i < end; i++)
        if (w->fibers[i].took_last_step)
            memcpy(times_together(w, i), joined, (end - first) * sizeof *joined);
}

static bool is_at(const cs_position *position, u64 step)
{
    return position->state == CS_STATE_AT_STEP && position->iteration == step;
}

/* Makes the lanes at the lowest step ready. No lane from `first` to `end` may be running. */
void cs_release_step(cs_worker *w, u32 first, u32 end)
{
    u64 lowest = UINT64_MAX;
    for (u32 i = first; i < end; i++)
        if (w->positions[i].state == CS_STATE_AT_STEP && w->positions[i].iteration < lowest)
            lowest = w->positions[i].iteration;
    cs_tick(w);
    /* Lanes that part here have still finished their last step together. */
    bool have_parted = false;
    for (u32 i = first; i < end; i++)
        have_parted |= w->fibers[i].took_last_step && !is_at(&w->positions[i], lowest);
    if (have_parted)
        note_together(w, first, end);
    for (u32 i = first; i < end; i++) {
        w->fibers[i].took_last_step = is_at(&w->positions[i], lowest);
        if (w->fibers[i].took_last_step)
            w->positions[i].state = CS_STATE_READY;
    }
    note_together(w, first, end);
}

/* `accumulates` says that the access stores a sum made from what it read there, as `+=` does. */
CS_API void cs_step(cs_worker *w, u32 item, u64 site, u64 step, u32 accumulates)
{
    cs_wait(w, item, site, w->fibers[item].first_step + step, CS_STATE_AT_STEP, accumulates);
}

/* A function numbers its steps from 0, and its caller moves them to their place for the call. */
CS_API void cs_move_steps(cs_worker *w, u32 item, u64 distance)
{
    w->fibers[item].first_step += distance;
}
