/* The race check.
 *
 * Each word of memory has a cell of two records. A new access is compared with both and then
 * takes the place of one that it stands in for: one that it comes after, and that conflicts with
 * nothing that it does not. Readers that are not ordered among themselves fill both places, from
 * different groups if there are such, so that any later writer meets one that is not itself. That
 * is why the verdict does not depend on who ran first.
 *
 * A word whose bytes are used apart by more than two accesses is split into a cell for each byte.
 * It is packed again if neighbouring bytes went to neighbouring work-items, as they mostly do.
 * Cells of global memory are shared by the threads and have a lock bit. */
#include "log.h"
#include "races.h"

#include <sched.h>
#include <stdlib.h>

#define LOCKED ((u64)1 << 63)
#define STRIDED ((u64)3 << CS_STRIDE_SHIFT)
#define WRITES CS_ACTION_WRITES
#define ATOMIC CS_ACTION_ATOMIC
#define REWRITTEN CS_ACTION_REWRITTEN

enum { WHOLE = 15, CELLS_IN_CHUNK = 4 << 14 };

struct cs_chunk {
    cs_chunk *next;
    u64 used, records[2 * CELLS_IN_CHUNK];
};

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

static __attribute__((noinline, cold)) void
report(cs_worker *w, access a, const cs_clock *clock, u64 old, u64 beside, u32 bytes)
{
    if (w->diverged)
        return;
    u32 other_site = old >> CS_SITE_SHIFT & cs_records.site_mask, other = cs_item_of(old);
    u32 item = a.item == cs_records.copier ? w->current : a.item;
    cs_event *event = cs_record(w, CS_KIND_RACE, item, cs_site_number(a.site), other_site, a.object->id);
    if (!event)
        return;
    if (cs_logging && !((old ^ beside) >> cs_records.item_shift) && !action_of(beside) && beside & bytes)
        event->count += beside >> CS_SITE_SHIFT & cs_records.site_mask;
    bool in_group = cs_in_group(clock, old);
    event->other_group = in_group ? w->group : cs_group_of(old);
    event->other_item = other == cs_records.copier ? 0 : other;
    event->values[0] = 4 * a.word + __builtin_ctz(bytes);
    event->values[1] = a.action & ~REWRITTEN;
    event->values[2] = action_of(old) & ~REWRITTEN;
    event->values[3] = !in_group ? CS_RELATION_OTHER_GROUP
                     : other == cs_records.copier || a.item == cs_records.copier ? CS_RELATION_ASYNC_COPY
                     : old < clock->barrier ? CS_RELATION_WRONG_FENCE : CS_RELATION_NO_BARRIER;
}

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
                report(w, a, clock, old, cell[!i], shared);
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

static u64 *new_byte_cells(cs_worker *w)
{
    cs_chunk *chunk = w->chunks;
    if (!chunk || chunk->used == CELLS_IN_CHUNK) {
        if (!(chunk = malloc(sizeof *chunk)))
            return NULL;
        chunk->next = w->chunks;
        chunk->used = 0;
        w->chunks = chunk;
    }
    chunk->used += 4;
    return &chunk->records[2 * (chunk->used - 4)];
}

/* All threads use the cells in a worker's chunks, so call this only when the job has ended. */
void cs_free_chunks(cs_worker *w)
{
    for (cs_chunk *next; w->chunks; w->chunks = next) {
        next = w->chunks->next;
        free(w->chunks);
    }
}

/* A split cell holds a record with no bytes, and half the address of the bytes' cells. */
CS_INLINE bool is_split(const cs_clock *clock, const u64 cell[2])
{
    return cell[0] >= clock->live && !(cell[0] & WHOLE);
}

/* With stride 1 each byte is the next work-item's, and with stride 2 each pair of bytes. */
CS_INLINE u64 items_before(u32 stride, u32 byte)
{
    return stride ? (u64)(byte >> (stride - 1)) << cs_records.item_shift : 0;
}

CS_INLINE u64 record_of_byte(u64 record, u32 byte)
{
    u64 plain = (record & ~(STRIDED | WHOLE)) + items_before(record >> CS_STRIDE_SHIFT & 3, byte);
    return record >> byte & 1 ? plain | 1u << byte : 0;
}

/* Makes one record of those at the same place in the cells of four bytes, if a stride fits. */
CS_INLINE bool pack(const u64 *bytes, u64 *packed)
{
    u32 mask = (bytes[0] | bytes[2] | bytes[4] | bytes[6]) & WHOLE;
    u32 first = mask ? __builtin_ctz(mask) : 0;
    for (u32 stride = 0; stride < 3; stride++) {
        u64 base = (bytes[2 * first] & ~(u64)WHOLE) - items_before(stride, first);
        *packed = base | stride << CS_STRIDE_SHIFT | mask;
        bool fits = !((base ^ bytes[2 * first]) >> cs_records.time_shift);
        for (u32 byte = 0; byte < 4; byte++)
            fits &= record_of_byte(*packed, byte) == bytes[2 * byte];
        if (fits)
            return true;
    }
    return false;
}

/* The quick way for the next byte or pair of a run, which nobody else has touched. */
CS_INLINE bool extend(const cs_clock *clock, access a, u64 cell[2], u32 mask)
{
    u32 byte = __builtin_ctz(mask), stride = mask >> byte == 1 ? 1 : 2;
    if (!byte || (mask >> byte != 1 && mask != 12) || a.item < byte >> (stride - 1))
        return false;
    u64 record = record_of(clock, a, mask), base = (record & ~(u64)WHOLE) - items_before(stride, byte);
    u64 *run = NULL;
    for (u64 *old = cell; old < cell + 2; old++) {
        if (*old < clock->live)
            continue;
        if (*old & mask) {
            bool is_own_read = !action_of(*old) && (*old & mask) == mask && !(*old & STRIDED & ~(stride << CS_STRIDE_SHIFT)) &&
                               !((record_of_byte(*old, byte) ^ record) >> cs_records.item_shift);
            if (!is_own_read || a.action != WRITES)
                return false;
        } else if ((*old & ~(u64)WHOLE) == (base | stride << CS_STRIDE_SHIFT) || *old == (base | mask >> byte)) {
            run = old;
        }
    }
    if (run)
        *run |= stride << CS_STRIDE_SHIFT | mask;
    return run;
}

/* Returns false if there is no memory for the split. */
static __attribute__((noinline)) bool enter_bytes(cs_worker *w, access a, bool local, u64 cell[2], u32 mask)
{
    const cs_clock *clock = &w->clocks[!local];
    bool was_split = is_split(clock, cell);
    u64 unpacked[8], *bytes = was_split ? (u64 *)(cell[1] << 1) : unpacked;
    for (u32 i = 0; i < 8 && !was_split; i++)
        bytes[i] = cell[i % 2] < clock->live ? 0 : record_of_byte(cell[i % 2], i / 2);
    for (u32 byte = 0; byte < 4; byte++)
        if (mask >> byte & 1)
            enter(w, a, local, &bytes[2 * byte], 1u << byte, true);

    if (!was_split) {
        if (!local && pack(bytes, &cell[0]) && pack(bytes + 1, &cell[1]))
            return true;
        u64 slab_word = a.object->slab_offset / 4 + a.word;
        bytes = local ? (u64 *)w->slab_byte_cells.bytes + 8 * slab_word : new_byte_cells(w);
        if (!bytes)
            return false;
        memcpy(bytes, unpacked, sizeof unpacked);
    }
    cell[0] = clock->now;
    cell[1] = (uintptr_t)bytes >> 1;
    return true;
}

CS_INLINE bool enter_word(cs_worker *w, access a, bool local, u64 cell[2], u32 mask)
{
    const cs_clock *clock = &w->clocks[!local];
    if (cs_unlikely(!(cell[0] & WHOLE) && cell[0])) {
        if (is_split(clock, cell))
            return enter_bytes(w, a, local, cell, mask);
        cell[0] = cell[1] = 0;
    }
    /* Going byte by byte keeps like accesses at the same place in their cells, so they pack. */
    bool is_live = cell[0] >= clock->live || cell[1] >= clock->live;
    if (!local && is_live && cs_unlikely(mask != WHOLE || (cell[0] | cell[1]) & STRIDED))
        return extend(clock, a, cell, mask) || enter_bytes(w, a, local, cell, mask);
    return cs_likely(enter(w, a, local, cell, mask, false)) || enter_bytes(w, a, local, cell, mask);
}

CS_INLINE u32 changed_bytes(const u8 *memory, u32 value, u32 mask)
{
    u32 now = 0, changed = 0;
    if (mask == WHOLE) {
        memcpy(&now, memory, 4);
        if (now == value)
            return 0;
    }
    for (u32 byte = 0; byte < 4; byte++)
        changed |= (mask >> byte & 1 && memory[byte] != (u8)(value >> 8 * byte)) << byte;
    return changed;
}

/* Whether a read or an atomic would change nothing in the cell, so that no lock is needed. */
CS_INLINE bool is_known(const cs_clock *clock, access a, const u64 *cell, u32 mask)
{
    u64 first = cs_load(cell[0]) & ~LOCKED, second = cs_load(cell[1]);
    u64 me = clock->now | (u64)a.item << cs_records.item_shift;
    if (first < clock->live || action_of(first) != a.action || mask & ~first || (first | second) & STRIDED)
        return false;
    if (!((first ^ me) >> cs_records.item_shift))
        return true;
    return second >= clock->live && action_of(second) == a.action && !(mask & ~second) &&
           cs_group_of(first) != cs_group_of(second);
}

CS_INLINE u64 lock(u64 *cell)
{
    if (!cs_records.threaded)
        return *cell;
    u64 first;
    for (u32 tries = 0; cs_unlikely((first = __atomic_exchange_n(cell, LOCKED, __ATOMIC_ACQUIRE)) == LOCKED);)
        while (cs_load(*cell) == LOCKED)
            ++tries % 256 ? __builtin_ia32_pause() : (void)sched_yield();
    return first;
}

CS_INLINE void touch(cs_worker *w, access a, u32 mask, u32 value)
{
    u64 *shared = (u64 *)a.object->cells + 2 * a.word;
    u8 *memory = (u8 *)a.object->base + 4 * a.word;
    bool writes = a.action == WRITES;
    if (a.object->space == CS_SPACE_LOCAL) {
        a.changed = writes ? changed_bytes(memory, value, mask) : 0;
        enter_word(w, a, true, shared, mask);
        return;
    }
    if (!writes && !w->slow_ordering && is_known(&w->clocks[CS_GLOBAL_CLOCK], a, shared, mask))
        return;
    u64 cell[2];
    cell[0] = lock(shared);
    cell[1] = shared[1];
    a.changed = writes ? changed_bytes(memory, value, mask) : 0;
    bool entered = enter_word(w, a, false, cell, mask);
    /* Stored under the lock: the next writer compares its value with the memory. */
    if (writes && mask == WHOLE)
        memcpy(memory, &value, 4);
    for (u32 byte = 0; writes && mask != WHOLE && byte < 4; byte++)
        if (mask >> byte & 1)
            memory[byte] = value >> 8 * byte;
    cs_store(shared[1], cell[1]);
    cs_store(shared[0], cell[0]);
    if (cs_unlikely(!entered))
        cs_exhausted(w, sizeof(cs_chunk));
}

CS_INLINE bool is_watched(const cs_worker *w, u32 item, u64 site, const cs_object *object)
{
    return object->cells && (item >= w->size || !cs_follows_fault(w, item, site));
}

/* Any access. For a plain write, `value` points at the bytes that are about to be stored. */
CS_API void cs_access(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                      u64 size, u32 action, const void *value)
{
    if (!is_watched(w, item, site, object))
        return;
    for (u64 done = 0, count; done < size; done += count) {
        u32 skipped = (offset + done) % 4, word = 0;
        count = size - done < 4 - skipped ? size - done : 4 - skipped;
        if (action == WRITES && count == 4)
            memcpy(&word, (const u8 *)value + done, 4);
        for (u32 i = 0; action == WRITES && count < 4 && i < count; i++)
            word |= (u32)((const u8 *)value)[done + i] << 8 * (skipped + i);
        access a = {object, site, (offset + done) / 4, item, action, 0};
        touch(w, a, ((1u << count) - 1) << skipped, word);
    }
}

CS_INLINE void access_word(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                           u32 action, u32 value)
{
    if (cs_unlikely(offset % 4 || w->faulted)) {
        u32 copy = value;
        cs_access(w, item, site, object, offset, 4, action, &copy);
    } else if (object->cells) {
        touch(w, (access){object, site, offset / 4, item, action, 0}, WHOLE, value);
    }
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
