/* Events are merged as they happen, so a fault that repeats costs a counter. */
#include "log.h"

#include <stdlib.h>

enum { SLOTS = 2 * CS_LIMIT_EVENTS };

static u64 rank_of(const cs_worker *w, u32 item)
{
    const cs_context *c = &w->context;
    const u32 *local = w->items[item < w->size ? item : 0].local_id;
    u64 rank = 0;
    for (int d = 2; d >= 0; d--)
        rank = rank * c->global_size[d] + c->group_id[d] * c->enqueued_local_size[d] + local[d];
    return rank;
}

cs_event *cs_record(cs_worker *w, u32 kind, u32 item, u32 site, u32 other_site, u32 object)
{
    if (cs_logging && kind < CS_KIND_STOPPED)
        return cs_log(w, kind, item, site, other_site, object);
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
        if (w->event_count >= CS_LIMIT_EVENTS - (kind < CS_KIND_STOPPED)) {
            w->events_lost++;
            return NULL;
        }
        event = &w->events[w->event_count];
        *event = (cs_event){kind, site, other_site, object, .rank = UINT64_MAX};
        w->event_slots[slot] = w->event_count + 1;
        cs_store(w->event_count, w->event_count + 1);
    }
    event->count++;
    u64 rank = rank_of(w, item);
    if (rank >= event->rank)
        return NULL;
    event->rank = rank;
    event->sequence = w->sequence++;
    event->group = event->other_group = w->group;
    event->item = item;
    memset(event->values, 0, sizeof event->values);
    return event;
}

void cs_keep_places(cs_worker *w, cs_event *event)
{
    void *places = event->places ? event->places : malloc(sizeof w->places);
    if (places)
        cs_store(event->places, memcpy(places, w->places, sizeof w->places));
}

void cs_forget_events(cs_worker *w)
{
    if (!w->event_count)
        return;
    for (u32 i = 0; i < w->event_count; i++)
        free(w->events[i].places);
    memset(w->event_slots, 0, sizeof w->event_slots);
    w->event_count = w->events_explained = 0;
    w->events_lost = 0;
}
