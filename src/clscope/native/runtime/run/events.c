/* Records events. They are merged as they happen, so a fault that repeats costs only a count.
 *
 * Each worker finds its events by kind, sites and object, in a hash table with linear probing. A
 * slot holds an event's index plus one, or 0 if it is empty. */
#include "worker.h"

#include <stdlib.h>

enum { SLOTS = 2 * CS_LIMIT_EVENTS };

static u64 global_linear_id(const cs_worker *w, u32 item)
{
    const cs_context *c = &w->context;
    const u32 *local = w->items[item < w->size ? item : 0].local_id;
    u64 linear_id = 0;
    for (int d = 2; d >= 0; d--)
        linear_id = linear_id * c->global_size[d] + c->group_id[d] * c->enqueued_local_size[d] +
                    local[d];
    return linear_id;
}

cs_event *cs_record(cs_worker *w, u32 kind, u32 item, u32 site, u32 other_site, u32 object)
{
    w->last_event = NULL;
    if (w->hooks->record && !CS_ENDS_LAUNCH(kind))
        return w->hooks->record(w, kind, item, site, other_site, object);
    u32 slot = (kind + 31 * site + 1009 * other_site + 40503 * object) % SLOTS;
    cs_event *event = NULL;
    for (; w->event_slots[slot]; slot = (slot + 1) % SLOTS) {
        cs_event *known = &w->events[w->event_slots[slot] - 1];
        if (known->kind == kind && known->site == site && known->other_site == other_site &&
            known->object == object) {
            event = known;
            break;
        }
    }
    if (!event) {
        /* Room is kept for the event that says why a job ended. */
        if (w->event_count >= CS_LIMIT_EVENTS - !CS_ENDS_LAUNCH(kind)) {
            w->events_lost++;
            return NULL;
        }
        event = &w->events[w->event_count];
        *event = (cs_event){kind, site, other_site, object, .linear_id = UINT64_MAX};
        w->event_slots[slot] = w->event_count + 1;
        cs_store(w->event_count, w->event_count + 1);
    }
    event->count++;
    w->last_event = event;
    u64 linear_id = global_linear_id(w, item);
    if (linear_id >= event->linear_id)
        return NULL;
    event->linear_id = linear_id;
    event->sequence = w->sequence++;
    event->group = event->other_group = w->group;
    event->item = item;
    memset(&event->values, 0, sizeof event->values);
    return event;
}

void cs_keep_positions(cs_worker *w, cs_event *event)
{
    void *kept = event->positions ? event->positions : malloc(sizeof w->positions);
    if (kept)
        cs_store(event->positions, memcpy(kept, w->positions, sizeof w->positions));
}

void cs_forget_events(cs_worker *w)
{
    if (!w->event_count)
        return;
    for (u32 i = 0; i < w->event_count; i++)
        free(w->events[i].positions);
    memset(w->event_slots, 0, sizeof w->event_slots);
    w->event_count = 0;
    w->events_lost = 0;
}
