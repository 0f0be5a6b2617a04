/* Happens-before order that does not come from a work-group barrier: fences and atomics, sub-group
 * barriers, lock step, and waits for async copies.
 *
 * Vector clocks for millions of work-items would not fit, so this keeps a bounded summary that errs
 * only towards "ordered". An access happens before a work-item's present if whoever made the access
 * then released through an atomic variable, and the work-item later acquired from that variable.
 *
 * "Later" is judged by `ticks`, which counts the work-items that have released. Variables are
 * hashed, and sets of them are 64-bit Bloom filters. */
#include "races.h"

enum { VARIABLES = 1024, MOST_ENTRIES = 1 << 22 };

/* What a work-item, or a whole group, has released to other groups. When the table is too small,
 * several share an entry, and their releases are merged. */
typedef struct {
    u64 until; /* Earlier accesses are released. It counts from the group's first time. */
    cs_sync_stamp stamp;
} release_entry;

static cs_pages release_table;
static u64 table_groups; /* How many groups have entries of their own. It is a power of two. */
static u64 reachable[VARIABLES]; /* For each variable, those that an acquire from it covers. */
static _Alignas(64) u64 ticks;

bool cs_ordering_begin_job(const cs_job *job, u64 groups)
{
    u64 items = cs_records.async_item + 1;
    table_groups = 1;
    while (job->cell_count && table_groups < groups && 2 * table_groups * items <= MOST_ENTRIES)
        table_groups *= 2;
    u64 count = table_groups * items;
    if (!cs_reserve(&release_table, count * sizeof(release_entry)))
        return false;
    cs_zero(&release_table, count * sizeof(release_entry));
    memset(reachable, 0, sizeof reachable);
    ticks = 0;
    return true;
}

/* As `item`, `async_item` stands for the group as a whole. Mostly one work-item of each group
 * releases, so its entries lie together and touch few pages. */
static release_entry *entry_for(u64 group, u32 item)
{
    return (release_entry *)release_table.bytes + item * table_groups + (group & (table_groups - 1));
}

static u32 hash_of(const void *variable)
{
    return ((uintptr_t)variable >> 2) % VARIABLES;
}

static void merge(cs_sync_stamp *into, cs_sync_stamp from)
{
    into->tick = from.tick > into->tick ? from.tick : into->tick;
    into->variables |= from.variables;
}

static void add_bits(u64 *shared, u64 bits)
{
    if (bits & ~cs_load(*shared))
        __atomic_fetch_or(shared, bits, __ATOMIC_SEQ_CST);
}

/* Tells other groups of a release. Other threads may be updating the same entry. */
static void publish(release_entry *entry, u64 until, u64 tick, u64 variable)
{
    for (u64 seen = cs_load(entry->until); seen < until;)
        if (__atomic_compare_exchange_n(&entry->until, &seen, until, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            break;
    if (!cs_load(entry->stamp.tick))
        cs_store(entry->stamp.tick, tick);
    add_bits(&entry->stamp.variables, variable);
}

/* A release that happens now covers the group's records before this time. */
static u64 release_time(const cs_clock *clock)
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
        mine->fenced[CS_LOCAL_CLOCK] = release_time(&w->clocks[CS_LOCAL_CLOCK]);
    if (flags & (CS_FENCE_GLOBAL | CS_FENCE_IMAGE)) {
        mine->fenced[CS_GLOBAL_CLOCK] = release_time(&w->clocks[CS_GLOBAL_CLOCK]);
        if (order & CS_ORDER_DEVICE)
            mine->fenced_for_device = mine->fenced[CS_GLOBAL_CLOCK];
    }
}

/* Called before an atomic write, which releases the accesses that were fenced before it. */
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
        w->group_latest.released[CS_GLOBAL_CLOCK] = mine->released[CS_GLOBAL_CLOCK];
        return;
    }
    u64 start = w->clocks[CS_GLOBAL_CLOCK].start, shared = group->fenced_for_device;
    if (mine->fenced_for_device) {
        publish(entry_for(w->group, item), mine->fenced_for_device - start, mine->release.tick,
                bit);
        /* Happens-before is transitive: what the work-item has acquired from releases of work-group
         * scope, it passes on to the device. */
        if (mine->acquired.tick && w->group_latest.released[CS_GLOBAL_CLOCK] > shared)
            shared = w->group_latest.released[CS_GLOBAL_CLOCK];
    }
    if (shared)
        publish(entry_for(w->group, cs_records.async_item), shared - start, mine->release.tick,
                bit);
}

/* Called after an atomic read. A relaxed one acquires only at the next fence. */
CS_API void cs_after_atomic(cs_worker *w, u32 item, const void *variable, u32 order)
{
    cs_sync_stamp stamp = {cs_load(ticks), cs_load(reachable[hash_of(variable)])};
    cs_history *mine = &w->histories[item];
    if (!stamp.variables)
        return;
    merge(order & CS_ORDER_ACQUIRE ? &mine->acquired : &mine->observed, stamp);
    merge(&w->group_latest.acquired, stamp);
}

/* After a barrier, all work-items have acquired what any one had, and any of them can release what
 * all wrote. */
void cs_share_history(cs_worker *w, u32 flags)
{
    w->group_history.acquired = w->group_latest.acquired;
    if (flags & (CS_FENCE_GLOBAL | CS_FENCE_IMAGE))
        w->group_history.fenced_for_device = release_time(&w->clocks[CS_GLOBAL_CLOCK]);
}

static bool synchronises_with(cs_sync_stamp release, cs_sync_stamp acquired)
{
    return release.tick && release.tick <= acquired.tick && release.variables & acquired.variables;
}

/* Whether another group's access, at `time` from that group's start, has been `acquired`. */
static bool is_published(u64 group, u32 item, u64 time, cs_sync_stamp acquired)
{
    release_entry *entry = entry_for(group, item);
    cs_sync_stamp stamp = {cs_load(entry->stamp.tick), cs_load(entry->stamp.variables)};
    return time < cs_load(entry->until) && synchronises_with(stamp, acquired);
}

/* Whether the record is that of an async copy that has not been waited for. */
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
        u32 width = w->job->sub_group_size;
        if (item == async_item ? w->size <= width : cs_in_one_sub_group(w, item, other)) {
            if (w->has_sub_group_times &&
                record < w->sub_group_times[other / width].ordered[which_clock])
                return true;
            if (w->job->in_lock_step &&
                cs_were_together_since(w, item == async_item ? w->current : item, clock, record))
                return true;
        }
    }
    if (!w->job->orders_by_atomics)
        return false;
    cs_sync_stamp acquired = w->group_history.acquired;
    if (item != async_item)
        merge(&acquired, w->histories[item].acquired);
    if (in_group) {
        const cs_history *theirs = &w->histories[other];
        return record < theirs->released[which_clock] &&
               synchronises_with(theirs->release, acquired);
    }
    u64 group = cs_group_of(record), time = record & (((u64)1 << cs_records.group_shift) - 1);
    return is_published(group, other, time, acquired) ||
           is_published(group, async_item, time, acquired);
}
