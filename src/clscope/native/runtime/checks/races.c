/* The race check's entry points, which compiled code calls. */
#include "cells.h"

static u32 relation_of(access a, const cs_clock *clock, u64 old)
{
    if (!cs_in_group(clock, old))
        return CS_RELATION_OTHER_GROUP;
    if (cs_item_of(old) == cs_records.async_item || a.item == cs_records.async_item)
        return CS_RELATION_ASYNC_COPY;
    return old < clock->barrier ? CS_RELATION_WRONG_FENCE : CS_RELATION_NO_BARRIER;
}

static u32 site_of(u64 record)
{
    return record >> CS_SITE_SHIFT & cs_records.site_mask;
}

/* Whether a store from another site may have come after `old`, and changed those bytes. */
static bool may_be_overwritten(const cs_clock *clock, u64 old, u64 neighbour, u32 bytes)
{
    return action_of(old) & REWRITTEN ||
           (neighbour >= clock->live && neighbour & bytes && action_of(neighbour) & WRITES &&
            site_of(neighbour) != site_of(old));
}

void cs_report_race(cs_worker *w, access a, const cs_clock *clock, u64 old, u64 neighbour,
                    u32 bytes, u32 idiom, bool rewrites)
{
    if (w->diverged)
        return;
    if (action_of(old) & ATOMIC && cs_is_reset_by_last_arrival(w, a))
        idiom = CS_IDIOM_COUNTER_RESET;
    u32 other_site = site_of(old), other = cs_item_of(old);
    u32 item = a.item == cs_records.async_item ? w->current : a.item;
    u32 kind = idiom ? CS_KIND_HARMLESS_RACE : CS_KIND_RACE, relation = relation_of(a, clock, old);
    cs_event *event = cs_record(w, kind, item, cs_site_number(a.site), other_site, a.object->id);
    if (w->last_event) {
        w->last_event->relations |= 1u << relation;
        w->last_event->item_distances |= item ^ other;
        w->last_event->is_certain |= !rewrites && !may_be_overwritten(clock, old, neighbour, bytes);
    }
    if (!event)
        return;
    event->other_group = relation == CS_RELATION_OTHER_GROUP ? cs_group_of(old) : w->group;
    event->other_item = other == cs_records.async_item ? 0 : other;
    cs_race_values *race = &event->values.race;
    race->offset = 4 * a.word + __builtin_ctz(bytes);
    race->action = a.action & ~REWRITTEN;
    race->other_action = action_of(old) & ~REWRITTEN;
    race->relation = relation;
    race->idiom = idiom;
    /* The cell's other record may show that the other work-item also read these bytes. */
    bool is_same_item = !((old ^ neighbour) >> cs_records.item_shift);
    if (is_same_item && !action_of(neighbour) && neighbour & bytes)
        race->other_read_site = site_of(neighbour);
}

/* Chooses between the word's cell and cells for its bytes. Returns false if memory ran out. */
CS_INLINE bool check_word(cs_worker *w, access a, bool local, u64 cell[2], u32 mask)
{
    const cs_clock *clock = &w->clocks[!local];
    if (cs_unlikely(!(cell[0] & ALL_BYTES) && cell[0])) {
        if (is_split(clock, cell))
            return cs_enter_bytes(w, a, local, cell, mask);
        cell[0] = cell[1] = 0; /* A split cell that has gone stale. */
    }
    /* A partial access goes byte by byte even if it would fit here. Accesses of one kind then land
     * in the same slot of each byte's cell, which is what lets them be packed. */
    bool is_live = cell[0] >= clock->live || cell[1] >= clock->live;
    if (!local && is_live && cs_unlikely(mask != ALL_BYTES || (cell[0] | cell[1]) & STRIDE_BITS))
        return cs_enter_bytes(w, a, local, cell, mask);
    return cs_likely(check_and_record(w, a, local, cell, mask, false)) ||
           cs_enter_bytes(w, a, local, cell, mask);
}

/* The bytes of `mask` in which `value` differs from what the memory holds. */
CS_INLINE u32 changed_bytes(const u8 *memory, u32 value, u32 mask)
{
    u32 now = 0, changed = 0;
    if (mask == ALL_BYTES) {
        memcpy(&now, memory, 4);
        if (now == value)
            return 0;
    }
    for (u32 byte = 0; byte < 4; byte++)
        changed |= (mask >> byte & 1 && memory[byte] != (u8)(value >> 8 * byte)) << byte;
    return changed;
}

/* Whether a read or an atomic would change nothing in the cell, so that no lock is needed. */
CS_INLINE bool is_redundant(const cs_clock *clock, access a, const u64 *cell, u32 mask)
{
    u64 first = cs_load(cell[0]) & ~LOCKED, second = cs_load(cell[1]);
    u64 me = clock->now | (u64)a.item << cs_records.item_shift;
    if (first < clock->live || action_of(first) != a.action || mask & ~first ||
        (first | second) & STRIDE_BITS)
        return false;
    if (!((first ^ me) >> cs_records.item_shift))
        return true;
    return second >= clock->live && action_of(second) == a.action && !(mask & ~second) &&
           cs_group_of(first) != cs_group_of(second);
}

/* Checks an access to the bytes of `mask` in one word. A plain write to global memory is also
 * performed here. */
CS_INLINE void watch_word(cs_worker *w, access a, u32 mask, u32 value)
{
    u64 *shared = (u64 *)a.object->cells + 2 * a.word;
    u8 *memory = (u8 *)a.object->base + 4 * a.word;
    bool writes = a.action == WRITES;
    if (a.object->space == CS_SPACE_LOCAL) {
        a.changed = writes ? changed_bytes(memory, value, mask) : 0;
        check_word(w, a, true, shared, mask);
        return;
    }
    if (!writes && !w->slow_ordering && is_redundant(&w->clocks[CS_GLOBAL_CLOCK], a, shared, mask))
        return;
    u64 cell[2];
    cell[0] = cs_lock_cell(shared);
    cell[1] = shared[1];
    a.changed = writes ? changed_bytes(memory, value, mask) : 0;
    bool entered = check_word(w, a, false, cell, mask);
    /* Stored under the lock: the next writer compares its value with the memory. */
    if (writes && mask == ALL_BYTES)
        memcpy(memory, &value, 4);
    for (u32 byte = 0; writes && mask != ALL_BYTES && byte < 4; byte++)
        if (mask >> byte & 1)
            memory[byte] = value >> 8 * byte;
    cs_store(shared[1], cell[1]);
    cs_store(shared[0], cell[0]);
    if (cs_unlikely(!entered))
        cs_exhausted(w, 4 << 20); /* A nominal size, for the message. */
}

/* Whether to check the access. One that overruns a sub-buffer goes ahead but has no cells, and one
 * that follows from a fault would only repeat that finding. */
CS_INLINE bool is_watched(const cs_worker *w, u32 item, u64 site, const cs_object *object,
                          u64 offset, u64 size)
{
    return object->cells && offset < object->size && size <= object->size - offset &&
           (item >= w->size || !cs_follows_fault(w, item, site));
}

void cs_watch(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset, u64 size,
              u32 action, const void *value)
{
    if (!is_watched(w, item, site, object, offset, size))
        return;
    for (u64 done = 0, count; done < size; done += count) {
        u32 skipped = (offset + done) % 4, word = 0;
        count = size - done < 4 - skipped ? size - done : 4 - skipped;
        if (action == WRITES && count == 4)
            memcpy(&word, (const u8 *)value + done, 4);
        for (u32 i = 0; action == WRITES && count < 4 && i < count; i++)
            word |= (u32)((const u8 *)value)[done + i] << 8 * (skipped + i);
        access a = {object, site, (offset + done) / 4, item, action, 0};
        watch_word(w, a, ((1u << count) - 1) << skipped, word);
    }
}

/* The fast path for an access of four bytes. */
CS_INLINE void access_word(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                           u32 action, u32 value)
{
    if (cs_unlikely(offset % 4 || w->faulted)) {
        u32 copy = value;
        cs_watch(w, item, site, object, offset, 4, action, &copy);
    } else if (object->cells) {
        watch_word(w, (access){object, site, offset / 4, item, action, 0}, ALL_BYTES, value);
    }
}

/* A read or an atomic, of any size. */
CS_API void cs_access_bytes(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                      u64 size, u32 action)
{
    cs_watch(w, item, site, object, offset, size, action, NULL);
}

CS_API void cs_write_bytes(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                           u64 size, const void *value)
{
    cs_watch(w, item, site, object, offset, size, WRITES, value);
}

CS_API void cs_read_word(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset)
{
    access_word(w, item, site, object, offset, 0, 0);
}

CS_API void cs_write_word(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset, u32 value)
{
    access_word(w, item, site, object, offset, WRITES, value);
}

CS_API void cs_atomic_word(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset)
{
    access_word(w, item, site, object, offset, WRITES | ATOMIC, 0);
}
