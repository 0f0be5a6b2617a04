/* The race check at the granularity of bytes, for words whose bytes are accessed separately.
 *
 * Such a word's cell is split into four, one for each byte. In global memory they are packed into
 * one cell again if neighbouring bytes went to neighbouring work-items, as they mostly do. A packed
 * record names the work-item of byte 0, and its stride field gives those of the other bytes:
 *
 *     stride    byte 0    byte 1    byte 2    byte 3
 *       0       item      item      item      item
 *       1       item      item + 1  item + 2  item + 3
 *       2       item      item      item + 1  item + 1
 */
#include "cells.h"

#include <stdlib.h>

enum { CELLS_IN_CHUNK = 4 << 14 };

/* A block of the bump allocator that gives cells to split words of global memory. */
struct cs_chunk {
    cs_chunk *next;
    u64 used, records[2 * CELLS_IN_CHUNK];
};

/* Four cells, or NULL if there is no memory. */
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

/* What to add to a packed record for it to name the work-item of `byte`. */
CS_INLINE u64 item_offset(u32 stride, u32 byte)
{
    return stride ? (u64)(byte >> (stride - 1)) << cs_records.item_shift : 0;
}

/* Unpacks one byte's record. It is 0 if the record does not cover that byte. */
CS_INLINE u64 record_of_byte(u64 record, u32 byte)
{
    u64 plain =
        (record & ~(STRIDE_BITS | ALL_BYTES)) + item_offset(record >> CS_STRIDE_SHIFT & 3, byte);
    return record >> byte & 1 ? plain | 1u << byte : 0;
}

/* Packs the records `bytes[0]`, `[2]`, `[4]` and `[6]`, which are the same slot of four bytes'
 * cells, into one. Returns false if no stride fits. */
CS_INLINE bool pack(const u64 *bytes, u64 *packed)
{
    u32 mask = (bytes[0] | bytes[2] | bytes[4] | bytes[6]) & ALL_BYTES;
    u32 first = mask ? __builtin_ctz(mask) : 0;
    for (u32 stride = 0; stride < 3; stride++) {
        u64 base = (bytes[2 * first] & ~(u64)ALL_BYTES) - item_offset(stride, first);
        *packed = base | stride << CS_STRIDE_SHIFT | mask;
        bool fits = !((base ^ bytes[2 * first]) >> cs_records.time_shift);
        for (u32 byte = 0; byte < 4; byte++)
            fits &= record_of_byte(*packed, byte) == bytes[2 * byte];
        if (fits)
            return true;
    }
    return false;
}

/* The fast path: the access is to a further byte or pair of a packed record, and no other work-item
 * has touched those bytes. Adds them to the record, or else returns false. */
CS_INLINE bool extend_packed(const cs_clock *clock, access a, u64 cell[2], u32 mask)
{
    u32 byte = __builtin_ctz(mask), stride = mask >> byte == 1 ? 1 : 2;
    if (!byte || (mask >> byte != 1 && mask != 12) || a.item < byte >> (stride - 1))
        return false;
    u64 record = record_of(clock, a, mask);
    u64 base = (record & ~(u64)ALL_BYTES) - item_offset(stride, byte);
    u64 *extended = NULL;
    for (u64 *old = cell; old < cell + 2; old++) {
        if (*old < clock->live)
            continue;
        if (*old & mask) {
            bool is_own_read = !action_of(*old) && (*old & mask) == mask &&
                               !(*old & STRIDE_BITS & ~(stride << CS_STRIDE_SHIFT)) &&
                               !((record_of_byte(*old, byte) ^ record) >> cs_records.item_shift);
            if (!is_own_read || a.action != WRITES)
                return false;
        } else if ((*old & ~(u64)ALL_BYTES) == (base | stride << CS_STRIDE_SHIFT) ||
                   *old == (base | mask >> byte)) {
            extended = old;
        }
    }
    if (extended)
        *extended |= stride << CS_STRIDE_SHIFT | mask;
    return extended;
}

bool cs_enter_bytes(cs_worker *w, access a, bool local, u64 cell[2], u32 mask)
{
    const cs_clock *clock = &w->clocks[!local];
    bool was_split = is_split(clock, cell);
    if (!local && !was_split && extend_packed(clock, a, cell, mask))
        return true;
    u64 unpacked[8], *bytes = was_split ? (u64 *)(cell[1] << 1) : unpacked;
    for (u32 i = 0; i < 8 && !was_split; i++)
        bytes[i] = cell[i % 2] < clock->live ? 0 : record_of_byte(cell[i % 2], i / 2);
    for (u32 byte = 0; byte < 4; byte++)
        if (mask >> byte & 1)
            check_and_record(w, a, local, &bytes[2 * byte], 1u << byte, true);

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
