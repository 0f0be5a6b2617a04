/* Reports of uninitialized values, with origin tracking as in MemorySanitizer.
 *
 * Compiled code carries an origin with each value that may be uninitialized: the object and offset
 * that it was loaded from. When such a value is stored in private or local memory, a note keeps its
 * origin, so that a later load leads back to the variable that was never initialized. The notes are
 * a direct-mapped cache; when one is lost, a report names the copy instead. */
#include "worker.h"

enum { MOST_NOTED_BYTES = 4096 };

/* The slot for the word that `origin` names. Each work-item has its own private variables, so their
 * keys include the work-item. */
static cs_origin_note *note_for(cs_worker *w, u32 item, u64 origin, u64 *key)
{
    bool private = origin >> CS_ORIGIN_BITS_VARIABLE >= w->job->object_count;
    *key = (origin & ~(u64)3) ^ (private ? (u64)(item + 1) << 28 : 0);
    /* Fibonacci hashing: the top 12 bits choose one of the 4,096 notes. */
    return &w->notes[(*key * 0x9E3779B97F4A7C15) >> 52];
}

/* Where the value at `origin` was copied from, if a note of this group says; otherwise `origin`. */
static u64 first_origin(cs_worker *w, u32 item, u64 origin)
{
    u64 key;
    const cs_origin_note *note = note_for(w, item, origin, &key);
    bool noted = (origin & CS_NO_OFFSET) != CS_NO_OFFSET && note->key == key &&
                 note->group_serial == w->serial;
    return noted ? note->origin : origin;
}

CS_API void cs_uninitialized_use(cs_worker *w, u32 item, u64 site, u64 origin)
{
    if (!w->diverged && !cs_follows_fault(w, item, site)) {
        origin = w->hooks->reports_destinations ? origin : first_origin(w, item, origin);
        cs_event *event = cs_record(w, CS_KIND_UNINITIALIZED, item, cs_site_number(site), 0,
                                    origin >> CS_ORIGIN_BITS_VARIABLE);
        i64 offset = origin & CS_NO_OFFSET;
        if (event)
            event->values.uninitialized.offset = offset == CS_NO_OFFSET ? -1 : offset;
    }
    cs_mark_faulted(w, item, site);
}

/* An uninitialized value from `origin` is stored at `to`, which is an origin word too. */
CS_API void cs_uninitialized_store(cs_worker *w, u32 item, u64 to, u64 size, u64 origin)
{
    origin = first_origin(w, item, origin);
    for (u64 at = 0; at < size; at += 4) {
        u64 key;
        cs_origin_note *note = note_for(w, item, to + at, &key);
        *note = (cs_origin_note){key, w->serial, origin};
    }
}

/* Called for a copy of `size` bytes whose shadow is `shadow`; `to` and `from` are origin words.
 * Into private or local memory, the origins are noted. Into global memory, an uninitialized byte is
 * a finding, unless `required` is given and is 0 for that byte. */
CS_API void cs_uninitialized_copy(cs_worker *w, u32 item, u64 site, const u8 *shadow, u64 size,
                                  u64 to, u64 from, u32 to_global, const u8 *required)
{
    for (u64 at = 0; at < size && (to_global || at < MOST_NOTED_BYTES); at++) {
        if (shadow[at] == 0xFF)
            continue;
        if (!to_global) {
            cs_uninitialized_store(w, item, to + at, 1, from + at);
            at |= 3; /* One note serves the whole word. */
        } else if (!required || required[at]) {
            cs_uninitialized_use(w, item, site, w->hooks->reports_destinations ? to : from + at);
            return;
        }
    }
}

/* Gives a buffer the shadow of a copy: bytes stay uninitialized only where `optional` allows it. */
CS_API void cs_copy_optional_shadow(u8 *to, const u8 *from, u64 size, const u8 *optional)
{
    for (u64 at = 0; at < size; at++)
        to[at] = from[at] | (u8)~optional[at];
}

/* LLVM's `freeze`, for memory. It does nothing, but the optimiser must assume that it writes there,
 * and so cannot treat later loads as `undef`. */
CS_API void cs_freeze_memory(void *memory)
{
    (void)memory;
}

/* Whether the rows are initialized, as far as they lie in the `size` bytes that have this shadow.
 * `start` may be negative. */
CS_API bool cs_rows_are_set(const u8 *shadow, u64 size, u64 start, u64 width, u64 pitch, u64 rows)
{
    for (int64_t row = start; rows--; row += pitch) {
        int64_t first = row < 0 ? 0 : row, end = row + width;
        end = end < (int64_t)size ? end : (int64_t)size;
        /* Bytes that each equal the next are all the same, and memcmp is the quickest to tell. */
        if (first < end &&
            (shadow[first] != 0xFF || memcmp(shadow + first, shadow + first + 1, end - first - 1)))
            return false;
    }
    return true;
}
