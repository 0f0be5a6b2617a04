/* Async copies. Every work-item of a group makes the same call. The first to arrive does the copy,
 * with all checks, and the others only compare their arguments with the first's. Until it is waited
 * for, the copy is pending, and no access is ordered after it. */
#include "races.h"

#include <stdlib.h>

/* The source or the destination of a copy. Both numbers are in bytes. */
typedef struct {
    const cs_object *object;
    u64 offset, stride;
} endpoint;

static cs_copy *append(cs_worker *w, cs_copy **list, u32 *count, u32 *capacity)
{
    if (*count == *capacity) {
        size_t bytes = (2 * (size_t)*capacity + 16) * sizeof **list;
        cs_copy *grown = realloc(*list, bytes);
        if (!grown)
            cs_exhausted(w, bytes);
        *list = grown;
        *capacity = bytes / sizeof **list;
    }
    return &(*list)[(*count)++];
}

/* The bounds check. Returns whether the access goes ahead. */
static bool may_access(cs_worker *w, u32 item, u64 site, endpoint at, u64 size, u32 action)
{
    const cs_object *object = at.object;
    u64 limit = action ? object->write_size : object->read_size;
    if (at.offset < limit && size <= limit - at.offset)
        return true;
    return cs_fault(w, item, site, object->id, object->size, at.offset, size, action);
}

/* `used` is the bytes of an element that hold a value: a 3-vector's last lane does not. */
static void copy_element(cs_worker *w, u32 item, u64 site, endpoint to, endpoint from, u64 size,
                         u64 used)
{
    static const u8 zeros[CS_LIMIT_INLINE_SHADOW];
    const u8 *value = zeros, *shadow = w->initialized_shadow;
    if (may_access(w, item, site, from, size, 0)) {
        value = (u8 *)from.object->base + from.offset;
        shadow = (u8 *)from.object->shadow + (from.offset & from.object->shadow_mask);
        cs_watch(w, cs_records.async_item, site, from.object, from.offset, size, 0, NULL);
    }
    if (!may_access(w, item, site, to, size, CS_ACTION_WRITES))
        return;
    cs_watch(w, cs_records.async_item, site, to.object, to.offset, size, CS_ACTION_WRITES, value);
    memmove((char *)to.object->base + to.offset, value, size);
    bool to_global = to.object->space == CS_SPACE_GLOBAL;
    cs_uninitialized_copy(w, item, site, shadow, used, cs_origin(to.object->id, to.offset),
                  cs_origin(from.object->id, from.offset), to_global, NULL);
    if (to.object->shadow_mask)
        memmove((char *)to.object->shadow + to.offset, to_global ? w->initialized_shadow : shadow, size);
}

/* The copy gets a tick of the clocks to itself, by which its race records are recognised. */
static void perform(cs_worker *w, cs_copy *copy)
{
    u64 count = copy->arguments[CS_COPY_ARGUMENT_COUNT];
    u64 stride = copy->arguments[CS_COPY_ARGUMENT_STRIDE], size = copy->size;
    bool gathers = copy->to->space == CS_SPACE_LOCAL;
    endpoint to = {copy->to, copy->arguments[CS_COPY_ARGUMENT_TO_OFFSET],
                   gathers ? size : stride * size};
    endpoint from = {copy->from, copy->arguments[CS_COPY_ARGUMENT_FROM_OFFSET],
                     gathers ? stride * size : size};
    cs_tick(w);
    for (int c = 0; c < CS_CLOCKS; c++)
        copy->times[c] = w->clocks[c].now;
    /* One end is in local memory, so a larger count can only add more of the same fault. */
    u64 most = w->job->local_bytes / size + 1;
    for (u64 i = 0; i < count && i < most; i++) {
        copy_element(w, copy->item, copy->site_word, to, from, size, copy->used);
        to.offset += to.stride;
        from.offset += from.stride;
    }
    cs_tick(w);
}

/* Reports divergence if a work-item's call is not the same as the first work-item's. */
static void compare_calls(cs_worker *w, u32 item, const cs_copy *first, const cs_copy *mine)
{
    u32 which = 0, count = CS_COPY_ARGUMENT_TOTAL;
    while (which < count && first->arguments[which] == mine->arguments[which])
        which++;
    if (w->diverged || (first->site == mine->site && first->iteration == mine->iteration && which == count))
        return;
    if (w->hooks->copies_differ) {
        w->hooks->copies_differ(w, item, first, mine);
        return;
    }
    cs_event *event = cs_record(w, CS_KIND_COPY_DIFFERS, item, mine->site, first->site, 0);
    if (event) {
        event->other_item = first->item;
        cs_copy_differs_values *values = &event->values.copy_differs;
        values->argument = which;
        values->value = which < count ? mine->arguments[which] : 0;
        values->other_value = which < count ? first->arguments[which] : 0;
    }
    w->diverged = true;
}

CS_API u64 cs_async_copy(cs_worker *w, u32 item, u64 site, u64 iteration, const cs_object *to_object,
                         u64 to_offset, const cs_object *from_object, u64 from_offset, u64 count,
                         u64 stride, u64 event, u32 size, u32 used)
{
    cs_copy copy = {.site = cs_site_number(site), .site_word = site, .iteration = iteration, .item = item,
                    .to = to_object, .from = from_object, .size = size, .used = used,
                    .arguments = {to_offset, from_offset, count, stride, event,
                                  (u64)to_object->id << 32 | from_object->id}};
    u32 number = w->fibers[item].copies++;
    if (number < w->copy_count) {
        compare_calls(w, item, &w->copies[number], &copy);
        return w->copies[number].event;
    }
    copy.event = event ? event : ++w->events_issued;
    w->slow_ordering = true;
    *append(w, &w->copies, &w->copy_count, &w->copy_capacity) = copy;
    cs_copy *pending = append(w, &w->pending, &w->pending_count, &w->pending_capacity);
    *pending = copy;
    if (w->hooks->defers_copies)
        memset(pending->times, 0xFF, sizeof pending->times); /* A time that never comes. */
    else
        perform(w, pending);
    return copy.event;
}

CS_API void cs_wait_events(cs_worker *w, u32 item, u64 site, u64 iteration, u32 count,
                           const cs_object *object, u64 offset)
{
    const u64 *events = (u64 *)((char *)object->base + offset);
    bool fits = offset <= object->size && count <= (object->size - offset) / sizeof *events;
    bool compares = !w->hooks->compare_waits;
    if (!compares && !w->hooks->compare_waits(w, item, site, events, fits ? count : 0) && fits)
        count = 0;
    /* A hash of the list is passed as the barrier's flags, above the fence bits. So work-items that
     * give different lists are reported as diverging. */
    u32 hash = 0;
    for (u32 e = 0; e < count; e++) {
        if (!may_access(w, item, site, (endpoint){object, offset + e * sizeof *events, 0},
                        sizeof *events, 0))
            break;
        if ((!events[e] || events[e] > w->events_issued) && !w->diverged)
            cs_record(w, CS_KIND_WAIT_INVALID, item, cs_site_number(site), 0, 0);
        for (u32 i = 0; i < w->pending_count; i++)
            w->pending[i].waited |= w->pending[i].event == events[e];
        hash = 31 * hash + events[e];
    }
    cs_wait(w, item, site, iteration, CS_STATE_AT_BARRIER,
            compares ? (hash << 8 & ~CS_IS_COLLECTIVE) | CS_IS_WAIT : 0);
}

/* The whole group is at a barrier, so all work-items must have made the same copies. The copies
 * that have been waited for stop being pending. */
void cs_copies_at_barrier(cs_worker *w)
{
    for (u32 i = 0; w->copy_count && i < w->size; i++) {
        u32 made = w->fibers[i].copies;
        if (made < w->copy_count && !w->diverged) {
            const cs_copy *copy = &w->copies[made];
            cs_event *event = cs_record(w, CS_KIND_COPY_SKIPPED, copy->item, copy->site, 0, 0);
            for (u32 k = i; event && k < w->size; k++)
                event->values.copy_skipped.absent += w->fibers[k].copies <= made;
            if (event)
                event->other_item = i;
            w->diverged = !w->hooks->reports_consequences;
        }
        w->fibers[i].copies = 0;
    }
    w->copy_count = 0;
    for (u32 i = 0; w->hooks->defers_copies && i < w->pending_count; i++)
        if (w->pending[i].waited)
            perform(w, &w->pending[i]);
    u32 kept = 0;
    for (u32 i = 0; i < w->pending_count; i++)
        if (!w->pending[i].waited)
            w->pending[kept++] = w->pending[i];
    w->pending_count = kept;
}

void cs_copies_finish(cs_worker *w)
{
    cs_copies_at_barrier(w);
    for (u32 i = 0; i < w->pending_count && !w->diverged; i++)
        cs_record(w, CS_KIND_COPY_UNWAITED, w->pending[i].item, w->pending[i].site, 0, 0);
    w->pending_count = 0;
}
