/* The layout of race records for a job, and the clocks that barriers advance. */
#include "races.h"

#include <sys/mman.h>

/* SPARE_BITS are kept out of the clock field, so that many jobs can run before times overflow and
 * the cells must be cleared. */
enum { RECORD_BITS = 63, MOST_SITE_BITS = 20, MOST_CLOCK_BITS = 26, SPARE_BITS = 4 };

cs_record_layout cs_records;
static cs_pages cells;
static u64 next_base; /* The end of the last job's times. */

static u32 bits_for(u64 largest)
{
    return largest ? 64 - __builtin_clzll(largest) : 0;
}

/* Chooses the widths of a record's fields, and gives each group a range of times after those of all
 * earlier jobs. Returns false if there is no memory for the cells, or if the fields do not fit. */
bool cs_races_begin_job(const cs_job *job, u64 groups)
{
    cs_record_layout *r = &cs_records;
    u32 item_bits = bits_for(job->local_size[0] * job->local_size[1] * job->local_size[2]);
    u32 site_bits = bits_for(job->site_count), group_bits = bits_for(groups);
    site_bits = site_bits < MOST_SITE_BITS ? site_bits : MOST_SITE_BITS;
    r->site_mask = (1u << site_bits) - 1;
    r->async_item = (1u << item_bits) - 1;
    r->item_shift = CS_SITE_SHIFT + site_bits;
    r->time_shift = r->item_shift + item_bits;
    int clock_bits = job->advances_clocks ? RECORD_BITS - SPARE_BITS - (int)(r->time_shift + group_bits) : 0;
    clock_bits = clock_bits < 0 ? 0 : clock_bits > MOST_CLOCK_BITS ? MOST_CLOCK_BITS : clock_bits;
    r->group_shift = r->time_shift + clock_bits;

    if (job->cell_count) {
        if (r->group_shift + group_bits >= RECORD_BITS)
            return false;
        if (16 * job->cell_count >= CS_LIMIT_SPARE_SHADOW)
            cs_release_marks();
        size_t before = cells.size;
        if (!cs_reserve(&cells, 16 * job->cell_count))
            return false;
        if (cells.size != before)
            madvise(cells.bytes, cells.size, MADV_HUGEPAGE);
        u64 span = groups << r->group_shift;
        r->base = ((next_base >> r->group_shift) + 1) << r->group_shift;
        if ((r->base + span) >> RECORD_BITS) {
            cs_zero(&cells, cells.size);
            r->base = (u64)1 << r->group_shift;
        }
        next_base = r->base + span;
        r->cells = (u64 *)cells.bytes;
    }
    return !job->orders_by_atomics || cs_ordering_begin_job(job, groups);
}

void cs_release_cells(void)
{
    cs_release(&cells);
}

void cs_races_begin_worker(cs_worker *w)
{
    w->clocks[CS_LOCAL_CLOCK].now = 0;
    w->reset_site = UINT32_MAX;
}

static void start_clock(cs_clock *clock, u64 live, u64 start, u64 end)
{
    clock->live = live;
    clock->start = clock->ordered = clock->barrier = clock->gathered = clock->now = start;
    clock->end = end;
}

/* Local memory is new for each group, so all its earlier records become stale. In global memory,
 * those of the job's other groups stay live. */
void cs_races_begin_group(cs_worker *w)
{
    cs_clock *local = &w->clocks[CS_LOCAL_CLOCK];
    if (local->now >> (RECORD_BITS - 1)) {
        cs_zero(&w->slab_cells, w->slab_cells.size);
        local->now = 0;
    }
    u64 now = local->now + ((u64)1 << cs_records.time_shift);
    start_clock(local, now, now, (u64)1 << RECORD_BITS);
    u64 span = (u64)1 << cs_records.group_shift, start = cs_records.base + w->group * span;
    start_clock(&w->clocks[CS_GLOBAL_CLOCK], cs_records.base, start, start + span);

    w->has_sub_group_times = false;
    w->slow_ordering = w->job->orders_by_atomics || w->job->in_lock_step;
    w->fenced_global = false;
    if (w->job->orders_by_atomics) {
        w->group_history = w->group_latest = (cs_history){0};
        memset(w->histories, 0, w->size * sizeof *w->histories);
    }
}

/* Advances both clocks. When one runs out of times, the group's own accesses all count as ordered
 * from then on, which can hide a race but not invent one. */
void cs_tick(cs_worker *w)
{
    u64 tick = (u64)1 << cs_records.time_shift;
    for (cs_clock *clock = w->clocks; clock < w->clocks + CS_CLOCKS; clock++) {
        if (cs_likely(clock->now + tick < clock->end))
            clock->now += tick;
        else
            clock->ordered = clock->end;
    }
}

static bool fences(u32 flags, int which_clock)
{
    return flags & (which_clock == CS_LOCAL_CLOCK ? CS_FENCE_LOCAL : CS_FENCE_GLOBAL | CS_FENCE_IMAGE);
}

CS_API void cs_pass_barrier(cs_worker *w, u32 flags)
{
    cs_tick(w);
    /* A fence of global memory and then any barrier do what one barrier with that flag does. */
    if (w->fenced_global)
        flags |= CS_FENCE_GLOBAL;
    w->fenced_global = false;
    for (int c = 0; c < CS_CLOCKS; c++) {
        cs_clock *clock = &w->clocks[c];
        clock->barrier = clock->now;
        if (!(flags & CS_IS_WAIT))
            clock->gathered = clock->now;
        if (fences(flags, c) && clock->ordered < clock->now)
            clock->ordered = clock->now;
    }
    if (w->job->mark_bytes && fences(flags, CS_LOCAL_CLOCK))
        cs_expire_local_tags(w);
    /* Only this group sees its local memory, so ordered records there are stale, except those of an
     * async copy that is still pending. */
    cs_clock *local = &w->clocks[CS_LOCAL_CLOCK];
    local->live = local->ordered;
    if (w->pending_count && w->pending[0].times[CS_LOCAL_CLOCK] < local->live)
        local->live = w->pending[0].times[CS_LOCAL_CLOCK];
    if (w->job->orders_by_atomics)
        cs_share_history(w, flags);
}

void cs_pass_sub_barrier(cs_worker *w, u32 sub_group, u32 flags)
{
    cs_tick(w);
    w->slow_ordering = true;
    if (!w->has_sub_group_times)
        memset(w->sub_group_times, 0,
               ((w->size - 1) / w->job->sub_group_size + 1) * sizeof *w->sub_group_times);
    w->has_sub_group_times = true;
    cs_sub_group_times *times = &w->sub_group_times[sub_group];
    for (int c = 0; c < CS_CLOCKS; c++) {
        times->gathered[c] = w->clocks[c].now;
        if (fences(flags, c))
            times->ordered[c] = w->clocks[c].now;
    }
}
