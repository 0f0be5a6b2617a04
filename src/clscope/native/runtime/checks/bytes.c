/* Words whose bytes are used apart.
 *
 * Such a word's cell is split into one for each byte. In global memory it is packed again if
 * neighbouring bytes went to neighbouring work-items, as they mostly do. */
#include "cells.h"

#include <stdlib.h>

enum { CELLS_IN_CHUNK = 4 << 14 };

struct cs_chunk {
    cs_chunk *next;
    u64 used, records[2 * CELLS_IN_CHUNK];
};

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

bool cs_enter_bytes(cs_worker *w, access a, bool local, u64 cell[2], u32 mask)
{
    const cs_clock *clock = &w->clocks[!local];
    bool was_split = is_split(clock, cell);
    if (!local && !was_split && extend(clock, a, cell, mask))
        return true;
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
