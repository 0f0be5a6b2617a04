/* What compiled code calls when a memory check fails, and the search for the object of a pointer
 * whose provenance is lost, because it came out of memory or from an integer. */
#include "worker.h"

enum { NULL_PAGE = 4096, NEAR_BYTES = 4096 };

/* Notes that the site has failed in this work-item. Faults in values that come from the site are
 * then not reported: see `cs_follows_fault`. */
void cs_mark_faulted(cs_worker *w, u32 item, u64 site)
{
    w->faulted = true;
    if (!w->hooks->reports_consequences)
        w->items[item].faults |= 1u << (site >> CS_SITE_BITS_OWN & 31);
}

/* Like `cs_record`, unless the fault only follows from an earlier one. */
static cs_event *record_fault(cs_worker *w, u32 kind, u32 item, u64 site, u32 object)
{
    if (cs_follows_fault(w, item, site))
        return NULL;
    return cs_record(w, kind, item, cs_site_number(site), 0, object);
}

/* NULL for a private object, whose descriptor is not in the job's table. */
static const cs_object *object_of(const cs_worker *w, u32 number)
{
    return number < w->job->object_count ? (cs_object *)w->context.objects + number : NULL;
}

/* Whether bytes that are outside a sub-buffer are still inside the buffer that it is a part of. */
bool cs_is_in_parent(const cs_worker *w, u32 object, u64 offset, u64 size)
{
    const cs_object *descriptor = object_of(w, object);
    if (!descriptor || !descriptor->is_buffer)
        return false;
    u64 start = descriptor->bytes_before + offset;
    u64 parent_size = descriptor->bytes_before + descriptor->size + descriptor->bytes_after;
    return start < parent_size && size <= parent_size - start;
}

/* Reports an access that failed its guard. Returns whether the access goes ahead all the same, as
 * it does unless it would corrupt memory: the program's results then stay those of a real
 * device. */
CS_API u32 cs_fault(cs_worker *w, u32 item, u64 site, u32 object, u64 object_size, u64 offset,
                    u64 size, u32 action)
{
    if (w->hooks->fault)
        return w->hooks->fault(w, item, site, object, object_size, offset, size, action);
    const cs_object *descriptor = object_of(w, object);
    if (w->job->is_probe)
        return cs_note_touch(descriptor, offset, size, action);
    bool writes = action & CS_ACTION_WRITES;
    bool reads = action != CS_ACTION_WRITES && !(action & CS_ACTION_ONLY_STORES);
    bool is_outside = offset >= object_size || size > object_size - offset;
    bool is_forbidden =
        descriptor && ((writes && !descriptor->write_size) || (reads && !descriptor->read_size));
    /* Compiled code counts on constant memory never changing. */
    bool is_skipped = (is_outside && !cs_is_in_parent(w, object, offset, size)) ||
                      (writes && descriptor && descriptor->space == CS_SPACE_CONSTANT);
    u32 kind = is_outside ? CS_KIND_BOUNDS : is_forbidden ? CS_KIND_PERMISSION : CS_KIND_ALIGNMENT;
    cs_event *event = record_fault(w, kind, item, site, object);
    if (event)
        event->values.access =
            (cs_access_values){offset, size, action & ~CS_ACTION_ONLY_STORES, is_skipped};
    if (is_outside || is_skipped)
        cs_mark_faulted(w, item, site);
    return !is_skipped;
}

/* An audit has found a claim of the compiler's to be false. */
CS_API void cs_refuted(cs_worker *w, u32 item, u64 site)
{
    cs_record(w, CS_KIND_REFUTED, item, cs_site_number(site), 0, 0);
}

CS_API void cs_subscript_fault(cs_worker *w, u32 item, u64 site, u32 object, u64 offset, u64 index)
{
    cs_event *event = record_fault(w, CS_KIND_SUBSCRIPT, item, site, object);
    if (event)
        event->values.subscript = (cs_subscript_values){offset, index};
    cs_mark_faulted(w, item, site);
}

CS_API void cs_division_fault(cs_worker *w, u32 item, u64 site)
{
    record_fault(w, CS_KIND_DIVISION, item, site, 0);
    cs_mark_faulted(w, item, site);
}

CS_API void cs_image_fault(cs_worker *w, u32 item, u64 site, u32 object, i32 x, i32 y, i32 z,
                           u32 writes)
{
    cs_event *event = record_fault(w, CS_KIND_IMAGE, item, site, object);
    if (event)
        event->values.image = (cs_image_values){x, y, z, writes};
    cs_mark_faulted(w, item, site);
}

/* Called when a pointer that is outside its object is stored in memory. `cs_find_object` could not
 * tell its object from its address, so the newest few are remembered. */
CS_API void cs_remember_object(cs_worker *w, u32 item, const void *pointer, const cs_object *object)
{
    u32 capacity = sizeof w->outside_pointers / sizeof *w->outside_pointers;
    if (object->space != CS_SPACE_PRIVATE)
        w->outside_pointers[w->outside_count++ % capacity] =
            (cs_outside_pointer){pointer, object, item};
}

/* Ranks the objects for an address: 0 if it is inside, 1 if it is one past the end, and more the
 * further away it is. */
static u64 distance(const cs_object *object, const char *pointer)
{
    const char *base = object->base;
    if (!base)
        return UINT64_MAX;
    return pointer < base ? 2 + (u64)(base - pointer)
         : pointer < base + object->size ? 0 : 1 + (u64)(pointer - base) - object->size;
}

/* The object that holds the address, or else the nearest within NEAR_BYTES, or else the wild
 * object. */
CS_API const cs_object *cs_find_object(cs_worker *w, u32 item, const char *pointer)
{
    const cs_object *objects = w->context.objects;
    if ((uintptr_t)pointer < NULL_PAGE)
        return &objects[CS_FIXED_NULL];
    for (u32 i = 0; i < w->outside_count && i < sizeof w->outside_pointers / sizeof *w->outside_pointers; i++)
        if (w->outside_pointers[i].pointer == pointer && w->outside_pointers[i].item == item)
            return w->outside_pointers[i].object;

    const cs_object *best = &objects[CS_FIXED_WILD];
    u64 least = NEAR_BYTES;
    for (const cs_object *object = w->items[item].privates; object && least; object = object->next)
        if (distance(object, pointer) < least)
            least = distance(best = object, pointer);
    for (u64 i = CS_FIXED_COUNT; i < w->job->object_count && least; i++)
        if (distance(&objects[i], pointer) < least)
            least = distance(best = &objects[i], pointer);
    return best;
}
