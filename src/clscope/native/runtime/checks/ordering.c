/* Order that does not come from a work-group barrier: fences and atomics, sub-group barriers, and
 * waits for async copies.
 *
 * Vector clocks for millions of work-items would not fit, so this keeps a bounded summary that
 * errs only towards "ordered". An access is ordered before a work-item if its author released it,
 * after making it, through an atomic variable from which the work-item acquired later. */
#include "races.h"

enum { VARIABLES = 1024, MOST_AUTHORS = 1 << 22 };

/* What a work-item or a whole group has released to other groups. Authors that share an entry
 * are merged. */
typedef struct {
    u64 until; /* From the start of the group's time. */
    cs_link link;
} author;

static cs_pages author_pages;
static u64 author_mask;
static u64 reachable[VARIABLES]; /* For each variable, the ones whose releases it passes on. */
static _Alignas(64) u64 ticks;

bool cs_ordering_begin_job(const cs_job *job, u64 groups)
{
    u64 count = 1, wanted = job->cell_count ? groups * (cs_records.async_item + 1) : 1;
    while (count < wanted && count < MOST_AUTHORS)
        count *= 2;
    if (!cs_reserve(&author_pages, count * sizeof(author)))
        return false;
    cs_zero(&author_pages, count * sizeof(author));
    author_mask = count - 1;
    memset(reachable, 0, sizeof reachable);
    ticks = 0;
    return true;
}

/* The async copies' work-item number stands for the group as a whole. */
static author *author_of(u64 group, u32 item)
{
    return (author *)author_pages.bytes + ((group * (cs_records.async_item + 1) + item) & author_mask);
}

static u32 hash_of(const void *variable)
{
    return ((uintptr_t)variable >> 2) % VARIABLES;
}

static void merge(cs_link *into, cs_link from)
{
    into->tick = from.tick > into->tick ? from.tick : into->tick;
    into->variables |= from.variables;
}

static void add_bits(u64 *shared, u64 bits)
{
    if (bits & ~cs_load(*shared))
        __atomic_fetch_or(shared, bits, __ATOMIC_SEQ_CST);
}

static void publish(author *entry, u64 until, u64 tick, u64 variable)
{
    for (u64 seen = cs_load(entry->until); seen < until;)
        if (__atomic_compare_exchange_n(&entry->until, &seen, until, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            break;
    if (!cs_load(entry->link.tick))
        cs_store(entry->link.tick, tick);
    add_bits(&entry->link.variables, variable);
}

static u64 frontier(const cs_clock *clock)
{
    return clock->ordered == clock->end ? clock->end : clock->now;
}

CS_API void cs_fence(cs_worker *w, u32 item, u32 flags, u32 order)
{
    cs_history *mine = &w->histories[item];
    w->fenced_global |= flags & CS_FENCE_GLOBAL && order & CS_ORDER_RELEASE;
    if (!w->job->orders_by_atomics)
        return;
    if (order & CS_ORDER_ACQUIRE)
        merge(&mine->acquired, mine->observed);
    if (!(order & CS_ORDER_RELEASE))
        return;
    cs_tick(w);
    if (flags & CS_FENCE_LOCAL)
        mine->fenced[CS_LOCAL_CLOCK] = frontier(&w->clocks[CS_LOCAL_CLOCK]);
    if (flags & (CS_FENCE_GLOBAL | CS_FENCE_IMAGE)) {
        mine->fenced[CS_GLOBAL_CLOCK] = frontier(&w->clocks[CS_GLOBAL_CLOCK]);
        if (order & CS_ORDER_DEVICE)
            mine->fenced_for_device = mine->fenced[CS_GLOBAL_CLOCK];
    }
}

/* Called before an atomic write. It releases whatever was fenced before it. */
CS_API void cs_before_atomic(cs_worker *w, u32 item, const void *variable, u32 order)
{
    cs_history *mine = &w->histories[item], *group = &w->group_history;
    if (order & CS_ORDER_RELEASE) {
        bool fenced_global = w->fenced_global;
        cs_fence(w, item, CS_FENCE_LOCAL | CS_FENCE_GLOBAL, order & ~CS_ORDER_ACQUIRE);
        w->fenced_global = fenced_global;
    }
    if (!(mine->fenced[0] | mine->fenced[1] | group->fenced_for_device))
        return;
    u64 bit = (u64)1 << hash_of(variable) % 64;
    add_bits(&reachable[hash_of(variable)], bit | mine->acquired.variables | group->acquired.variables);
    memcpy(mine->released, mine->fenced, sizeof mine->released);
    mine->release.variables |= bit;
    if (!mine->release.tick)
        mine->release.tick = __atomic_add_fetch(&ticks, 1, __ATOMIC_SEQ_CST);
    if (!(order & CS_ORDER_DEVICE)) {
        w->newest.released[CS_GLOBAL_CLOCK] = mine->released[CS_GLOBAL_CLOCK];
        return;
    }
    u64 start = w->clocks[CS_GLOBAL_CLOCK].start, shared = group->fenced_for_device;
    if (mine->fenced_for_device) {
        publish(author_of(w->group, item), mine->fenced_for_device - start, mine->release.tick, bit);
        /* It passes on what others of its group released to it alone. */
        if (mine->acquired.tick && w->newest.released[CS_GLOBAL_CLOCK] > shared)
            shared = w->newest.released[CS_GLOBAL_CLOCK];
    }
    if (shared)
        publish(author_of(w->group, cs_records.async_item), shared - start, mine->release.tick, bit);
}

/* Called after an atomic read. A relaxed one acquires only at the next fence. */
CS_API void cs_after_atomic(cs_worker *w, u32 item, const void *variable, u32 order)
{
    cs_link link = {cs_load(ticks), cs_load(reachable[hash_of(variable)])};
    cs_history *mine = &w->histories[item];
    if (!link.variables)
        return;
    merge(order & CS_ORDER_ACQUIRE ? &mine->acquired : &mine->observed, link);
    merge(&w->newest.acquired, link);
}

/* At a barrier, what one work-item has acquired all have, and any may release what all wrote. */
void cs_share_history(cs_worker *w, u32 flags)
{
    w->group_history.acquired = w->newest.acquired;
    if (flags & (CS_FENCE_GLOBAL | CS_FENCE_IMAGE))
        w->group_history.fenced_for_device = frontier(&w->clocks[CS_GLOBAL_CLOCK]);
}

static bool reaches(cs_link release, cs_link acquired)
{
    return release.tick && release.tick <= acquired.tick && release.variables & acquired.variables;
}

static bool published(u64 group, u32 item, u64 time, cs_link acquired)
{
    author *entry = author_of(group, item);
    cs_link link = {cs_load(entry->link.tick), cs_load(entry->link.variables)};
    return time < cs_load(entry->until) && reaches(link, acquired);
}

static bool is_pending(const cs_worker *w, u32 which_clock, u64 record)
{
    for (u32 i = 0; i < w->pending_count; i++)
        if (w->pending[i].times[which_clock] >> cs_records.time_shift == record >> cs_records.time_shift)
            return true;
    return false;
}

/* Whether the recorded access happened before what `item` does now. */
bool cs_synchronised(const cs_worker *w, u32 item, u32 which_clock, u64 record)
{
    const cs_clock *clock = &w->clocks[which_clock];
    u32 other = cs_item_of(record), async_item = cs_records.async_item;
    bool in_group = cs_in_group(clock, record);
    if (in_group) {
        if (other == async_item)
            return !is_pending(w, which_clock, record) || (item == async_item && record >= clock->now);
        if (other == item || record < clock->ordered || w->size == 1)
            return true;
        u32 sub_group = other / CS_LIMIT_SUB_GROUP_SIZE;
        bool together = item == async_item ? w->size <= CS_LIMIT_SUB_GROUP_SIZE
                                       : sub_group == item / CS_LIMIT_SUB_GROUP_SIZE;
        if (together && record < clock->sub_ordered[sub_group])
            return true;
    }
    if (!w->job->orders_by_atomics)
        return false;
    cs_link acquired = w->group_history.acquired;
    if (item != async_item)
        merge(&acquired, w->histories[item].acquired);
    if (in_group) {
        const cs_history *theirs = &w->histories[other];
        return record < theirs->released[which_clock] && reaches(theirs->release, acquired);
    }
    u64 group = cs_group_of(record), time = record & (((u64)1 << cs_records.group_shift) - 1);
    return published(group, other, time, acquired) || published(group, async_item, time, acquired);
}
