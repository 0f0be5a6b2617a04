/* Checks one access against the shadow cell of its word, and records it there.
 *
 * Each word of memory has a cell of two records. A new access is compared with both. It then
 * replaces a record that it subsumes: one that happens before it, and whose conflicts are all its
 * own too. Reads that are not ordered among themselves fill both slots, from different groups if
 * there are such, so that any later writer finds one that is not its own. That is why the verdict
 * does not depend on who ran first. */
#pragma once
#include "races.h"

#include <sched.h>

/* The threads share the cells of global memory, so each cell is a spin lock too: its first record
 * is LOCKED, which no record can equal, while it is changed. */
#define LOCKED ((u64)1 << 63)
#define STRIDE_BITS ((u64)3 << CS_STRIDE_SHIFT)
#define WRITES CS_ACTION_WRITES
#define ATOMIC CS_ACTION_ATOMIC
#define REWRITTEN CS_ACTION_REWRITTEN

enum { ALL_BYTES = 15 }; /* The byte mask of a whole word. */

/* The part of an access that falls in one word. */
typedef struct {
    const cs_object *object;
    u64 site;
    u64 word; /* Its index in the object. */
    u32 item, action;
    u32 changed; /* The bytes that a plain write gives a new value. */
} access;

CS_INLINE u32 action_of(u64 record)
{
    return record >> CS_ACTION_SHIFT & 7;
}

CS_INLINE bool is_plain_write(u32 action)
{
    return (action & (WRITES | ATOMIC)) == WRITES;
}

CS_INLINE bool conflict(u32 a, u32 b)
{
    return (a | b) & WRITES && !(a & b & ATOMIC);
}

/* Whether every access that conflicts with `weaker` also conflicts with `action`. */
CS_INLINE bool subsumes(u32 action, u32 weaker)
{
    return !(weaker & ~action & WRITES) && !(action & ~weaker & ATOMIC);
}

/* races.c. `old` is the record that `a` races with in `bytes`, and `neighbour` the cell's other
 * one. `idiom` says why the race is harmless, if the caller knows that it is. `rewrites` says that
 * `a` replaces a value that its own work-item stored. */
__attribute__((cold)) void cs_report_race(cs_worker *w, access a, const cs_clock *clock, u64 old,
                                          u64 neighbour, u32 bytes, u32 idiom, bool rewrites);
/* idioms.c */
bool cs_is_reset_by_last_arrival(cs_worker *w, access a);

/* One turn of waiting for a cell's lock. */
CS_INLINE void cs_back_off(u32 *tries)
{
    ++*tries % 256 ? cs_spin_pause() : (void)sched_yield();
}

/* Returns the cell's first record. Storing a record there unlocks the cell. */
CS_INLINE u64 cs_lock_cell(u64 *cell)
{
    if (!cs_records.threaded)
        return *cell;
    u64 first;
    for (u32 tries = 0; cs_unlikely((first = __atomic_exchange_n(cell, LOCKED, __ATOMIC_ACQUIRE)) == LOCKED);)
        while (cs_load(*cell) == LOCKED)
            cs_back_off(&tries);
    return first;
}

/* Whether the record `old` happens before what `item` does now. */
CS_INLINE bool is_ordered(cs_worker *w, u32 item, bool local, u64 old)
{
    const cs_clock *clock = &w->clocks[!local];
    if (cs_unlikely(w->slow_ordering))
        return cs_synchronised(w, item, !local, old);
    return (local || cs_in_group(clock, old)) && (old < clock->ordered || cs_item_of(old) == item);
}

/* Whether `old` is a read whose work-item has since waited for `item`, at a barrier with any flags
 * or in a group function. Without the right fence that orders nothing by the letter. But a device
 * does not put off a read past such a wait, whereas it may well keep a write in a cache. */
CS_INLINE bool is_finished_read(const cs_worker *w, u32 item, bool local, u64 old)
{
    const cs_clock *clock = &w->clocks[!local];
    if (cs_likely(old >= clock->gathered && !w->has_sub_group_times))
        return false;
    u32 other = cs_item_of(old);
    if (action_of(old) & WRITES || w->job->strict_races || !cs_in_group(clock, old) ||
        item == cs_records.async_item || other == cs_records.async_item)
        return false;
    return old < clock->gathered ||
           (cs_in_one_sub_group(w, item, other) &&
            old < w->sub_group_times[item / w->job->sub_group_size].gathered[!local]);
}

/* Whether `a` stores what the unordered write `old` did in `bytes`, which is no race by default. */
CS_INLINE bool stores_same_value(const cs_worker *w, access a, bool local, u64 old, u32 bytes)
{
    if (a.action != WRITES || a.changed & bytes || w->job->uniform_writes)
        return false;
    if (cs_likely(!w->job->in_lock_step) || !cs_in_group(&w->clocks[!local], old) ||
        a.item == cs_records.async_item || !cs_in_one_sub_group(w, a.item, cs_item_of(old)))
        return action_of(old) == WRITES;
    /* Lanes that all do `x += 1` store one value, but lose all updates but one. `cs_step` has left
     * in the flags whether this is such a store. */
    return is_plain_write(action_of(old)) && !w->fibers[a.item].flags;
}

/* A site whose number does not fit the field is recorded as 0. */
CS_INLINE u64 record_of(const cs_clock *clock, access a, u32 mask)
{
    u64 site = cs_site_number(a.site) <= cs_records.site_mask ? cs_site_number(a.site) : 0;
    return clock->now | (u64)a.item << cs_records.item_shift | site << CS_SITE_SHIFT |
           a.action << CS_ACTION_SHIFT | mask;
}

/* Both slots are in use, so either `record` replaces one, or it is dropped because its `peers`
 * already stand for it. Plain writes and other groups' records are kept in preference. Returns
 * false if the records cover different bytes, so that the word has to be split. */
CS_INLINE bool evict(cs_worker *w, bool local, u64 cell[2], u64 record, u32 peers, bool is_byte)
{
    const cs_clock *clock = &w->clocks[!local];
    bool first_is_ours = local || cs_in_group(clock, cell[0]);
    bool second_is_ours = local || cs_in_group(clock, cell[1]);
    bool writes = is_plain_write(action_of(record));
    if (peers == 3) {
        if (writes)
            cell[!first_is_ours || second_is_ours] = record;
        else if (!first_is_ours && cs_group_of(cell[0]) == cs_group_of(cell[1]))
            cell[1] = record;
        else if (w->job->may_yield && first_is_ours && second_is_ours &&
                 cs_in_one_sub_group(w, cs_item_of(cell[0]), cs_item_of(cell[1])))
            cell[1] = record; /* It may be of another sub-group, which has no order with them. */
    } else if (writes || !((peers & 1 && first_is_ours) || (peers & 2 && second_is_ours))) {
        if (!is_byte && (cell[0] & cell[1] & record & ALL_BYTES) != ALL_BYTES)
            return false;
        cell[is_plain_write(action_of(cell[0])) || !is_plain_write(action_of(cell[1]))] = record;
    }
    return true;
}

/* Reports any race of an access to the bytes of `mask` with the cell's records, and records the
 * access. `is_byte` says that the cell is that of a single byte. Returns false if the word has to
 * be split. */
CS_INLINE bool check_and_record(cs_worker *w, access a, bool local, u64 cell[2], u32 mask,
                                bool is_byte)
{
    const cs_clock *clock = &w->clocks[!local];
    u64 record = record_of(clock, a, mask);
    if (cell[0] < clock->live && cell[1] < clock->live) {
        cell[0] = record;
        cell[1] = 0;
        return true;
    }

    /* A repeat adds nothing. Nor does a read of the work-item's own write: whoever else writes
     * there either races with that write, or stores the same value. */
    for (int i = 0; i < 2; i++) {
        if ((cell[i] ^ record) >> cs_records.item_shift || mask & ~cell[i])
            continue;
        u32 before = action_of(cell[i]);
        if (!is_plain_write(before) || a.action & ATOMIC) {
            if (before == a.action)
                return true;
        } else if (a.action & WRITES && a.changed & mask) {
            record |= REWRITTEN << CS_ACTION_SHIFT;
        } else {
            return true;
        }
    }

    int vacant = -1;
    u32 peers = 0; /* A bit for each slot with an unordered access of this kind to these bytes. */
    for (int i = 0; i < 2; i++) {
        u64 old = cell[i];
        u32 before = action_of(old), shared = old & mask;
        if (old < clock->live) {
            cell[i] = 0;
        } else if (is_ordered(w, a.item, local, old)) {
            /* Two writes of the same value are no race by default, but a read before one of them
             * still races with the other. So the write must not replace the read. */
            bool keeps_read = is_plain_write(a.action) && !is_plain_write(before) && old >= clock->ordered;
            /* In lock step the clock ticks between any two writes, so the loop above sees none. */
            if (cs_unlikely(w->job->in_lock_step) && is_plain_write(a.action) &&
                is_plain_write(before) && old >= clock->ordered && shared &&
                (a.changed & shared || before & REWRITTEN))
                record |= REWRITTEN << CS_ACTION_SHIFT;
            if ((old ^ record) <= ALL_BYTES) {
                record |= old & ALL_BYTES; /* They differ only in their bytes, so they merge. */
                cell[i] = 0;
            } else if (shared == (old & ALL_BYTES) && subsumes(a.action, before) && !keeps_read) {
                cell[i] = 0;
            }
        } else {
            bool is_finished = is_finished_read(w, a.item, local, old);
            if (cs_unlikely(shared && conflict(a.action, before)) &&
                !stores_same_value(w, a, local, old, shared))
                cs_report_race(w, a, clock, old, cell[!i], shared,
                               is_finished ? CS_IDIOM_READ_BEFORE_BARRIER : CS_IDIOM_NONE,
                               action_of(record) & REWRITTEN);
            /* A finished read must not stand for a new one, whose races would be harmful. */
            if (is_finished && !(a.action & WRITES) && subsumes(a.action, before) &&
                shared == (old & ALL_BYTES))
                cell[i] = 0;
            else if (!is_finished && (before & ~REWRITTEN) == a.action && shared == mask)
                peers |= 1u << i;
        }
        if (!cell[i] && vacant < 0)
            vacant = i;
    }
    if (vacant < 0)
        return evict(w, local, cell, record, peers, is_byte);
    cell[vacant] = record;
    return true;
}

/* A split cell holds a record with an empty byte mask, and then the address of its bytes' cells,
 * shifted right by one. */
CS_INLINE bool is_split(const cs_clock *clock, const u64 cell[2])
{
    return cell[0] >= clock->live && !(cell[0] & ALL_BYTES);
}

/* bytes.c. Like `check_and_record`, but byte by byte. Returns false if there is no memory for
 * splitting the cell. */
bool cs_enter_bytes(cs_worker *w, access a, bool local, u64 cell[2], u32 mask);
