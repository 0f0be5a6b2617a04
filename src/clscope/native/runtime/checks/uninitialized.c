/* Reports of values that were never set, and where they came from.
 *
 * Compiled code carries an origin with each value that may be uninitialized: the object
 * and offset that it was loaded from. When such a value is stored in private or local memory, a
 * note keeps its origin, so that a later load leads back to the variable that was never set. */
#include "worker.h"

enum { MOST_NOTED_BYTES = 4096 };

static cs_origin_note *note_for(cs_worker *w, u32 item, u64 origin, u64 *key)
{
    bool private = origin >> CS_ORIGIN_BITS_VARIABLE >= w->job->object_count;
    *key = (origin & ~(u64)3) ^ (private ? (u64)(item + 1) << 28 : 0);
    return &w->notes[(*key * 0x9E3779B97F4A7C15) >> 52];
}

static u64 first_origin(cs_worker *w, u32 item, u64 origin)
{
    u64 key;
    const cs_origin_note *note = note_for(w, item, origin, &key);
    bool noted = (origin & CS_NO_OFFSET) != CS_NO_OFFSET && note->key == key && note->group == w->serial;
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

CS_API void cs_uninitialized_store(cs_worker *w, u32 item, u64 to, u64 size, u64 origin)
{
    origin = first_origin(w, item, origin);
    for (u64 at = 0; at < size; at += 4) {
        u64 key;
        cs_origin_note *note = note_for(w, item, to + at, &key);
        *note = (cs_origin_note){key, w->serial, origin};
    }
}

/* Bytes with this shadow are copied. Into global memory, an uninitialized one is a finding if its
 * byte in `required` is not 0, or if `required` is NULL. */
CS_API void cs_uninitialized_copy(cs_worker *w, u32 item, u64 site, const u8 *shadow, u64 size,
                                  u64 to, u64 from, u32 to_global, const u8 *required)
{
    for (u64 at = 0; at < size && (to_global || at < MOST_NOTED_BYTES); at++) {
        if (shadow[at] == 0xFF)
            continue;
        if (!to_global) {
            cs_uninitialized_store(w, item, to + at, 1, from + at);
            at |= 3;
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

/* Does nothing, but the optimiser must assume that it fills the memory. */
CS_API void cs_freeze_memory(void *memory)
{
    (void)memory;
}
