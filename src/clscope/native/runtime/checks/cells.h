/* How an access is judged against a cell.
 *
 * Each word of memory has a cell of two records. A new access is compared with both and then
 * takes the place of one that it stands in for: one that it comes after, and that conflicts with
 * nothing that it does not. Readers that are not ordered among themselves fill both places, from
 * different groups if there are such, so that any later writer meets one that is not itself. That
 * is why the verdict does not depend on who ran first. */
#pragma once
#include "races.h"

#define STRIDED ((u64)3 << CS_STRIDE_SHIFT)
#define WRITES CS_ACTION_WRITES
#define ATOMIC CS_ACTION_ATOMIC
#define REWRITTEN CS_ACTION_REWRITTEN

enum { WHOLE = 15 };

typedef struct {
    const cs_object *object;
    u64 site, word;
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

/* Whether all that conflicts with `weaker` conflicts with `action`. */
CS_INLINE bool stands_in_for(u32 action, u32 weaker)
{
    return !(weaker & ~action & WRITES) && !(action & ~weaker & ATOMIC);
}

__attribute__((cold)) void cs_report_race(cs_worker *w, access a, const cs_clock *clock, u64 old,
                                          u64 beside, u32 bytes);

CS_INLINE bool is_ordered(cs_worker *w, u32 item, bool local, u64 old)
{
    const cs_clock *clock = &w->clocks[!local];
    if (cs_unlikely(w->slow_ordering))
        return cs_synchronised(w, item, !local, old);
    return (local || cs_in_group(clock, old)) && (old < clock->ordered || cs_item_of(old) == item);
}

CS_INLINE u64 record_of(const cs_clock *clock, access a, u32 mask)
{
    u64 site = cs_site_number(a.site) <= cs_records.site_mask ? cs_site_number(a.site) : 0;
    return clock->now | (u64)a.item << cs_records.item_shift | site << CS_SITE_SHIFT |
           a.action << CS_ACTION_SHIFT | mask;
}

/* Both places are taken. Returns false if the word has to be split. */
CS_INLINE bool make_room(cs_worker *w, bool local, u64 cell[2], u64 record, u32 peers, bool is_byte)
{
    const cs_clock *clock = &w->clocks[!local];
    bool first_near = local || cs_in_group(clock, cell[0]);
    bool second_near = local || cs_in_group(clock, cell[1]);
    bool writes = is_plain_write(action_of(record));
    if (peers == 3) {
        if (writes)
            cell[!first_near || second_near] = record;
        else if (!first_near && cs_group_of(cell[0]) == cs_group_of(cell[1]))
            cell[1] = record;
    } else if (writes || !((peers & 1 && first_near) || (peers & 2 && second_near))) {
        if (!is_byte && (cell[0] & cell[1] & record & WHOLE) != WHOLE)
            return false;
        cell[is_plain_write(action_of(cell[0])) || !is_plain_write(action_of(cell[1]))] = record;
    }
    return true;
}

/* Compares an access to the bytes of `mask` with a cell, and enters it. */
CS_INLINE bool enter(cs_worker *w, access a, bool local, u64 cell[2], u32 mask, bool is_byte)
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
    u32 peers = 0;
    for (int i = 0; i < 2; i++) {
        u64 old = cell[i];
        u32 before = action_of(old), shared = old & mask;
        if (old < clock->live) {
            cell[i] = 0;
        } else if (is_ordered(w, a.item, local, old)) {
            /* A write may be excused for storing the same value, and the read before it not. */
            bool keeps_read = is_plain_write(a.action) && !is_plain_write(before) && old >= clock->ordered;
            if ((old ^ record) <= WHOLE) {
                record |= old & WHOLE;
                cell[i] = 0;
            } else if (shared == (old & WHOLE) && stands_in_for(a.action, before) && !keeps_read) {
                cell[i] = 0;
            }
        } else {
            bool same_value = a.action == WRITES && before == WRITES && !(a.changed & shared) &&
                              !w->job->uniform_writes;
            if (cs_unlikely(shared && conflict(a.action, before) && !same_value))
                cs_report_race(w, a, clock, old, cell[!i], shared);
            if ((before & ~REWRITTEN) == a.action && shared == mask)
                peers |= 1u << i;
        }
        if (!cell[i] && vacant < 0)
            vacant = i;
    }
    if (vacant < 0)
        return make_room(w, local, cell, record, peers, is_byte);
    cell[vacant] = record;
    return true;
}

/* A split cell holds a record with no bytes, and half the address of the bytes' cells. */
CS_INLINE bool is_split(const cs_clock *clock, const u64 cell[2])
{
    return cell[0] >= clock->live && !(cell[0] & WHOLE);
}

/* bytes.c. Returns false if there is no memory for splitting the cell. */
bool cs_enter_bytes(cs_worker *w, access a, bool local, u64 cell[2], u32 mask);
