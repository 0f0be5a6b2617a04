/* Each worker fills a log of its own. Its groups ascend, so the first N entries of all logs
 * together are among the first N of each. */
#include "log.h"

#include <stdlib.h>

enum { MOST_LOGS = 1024, KEYS_FOR_AN_ENTRY = 6 };

typedef struct {
    cs_pages entries, keys;
    u64 job;
    u32 count, settled;
    bool has_keys;
    const u64 *awaited;
    u64 awaited_count;
} worker_log;

bool cs_logging;

static struct {
    u32 room, restriction_count, used;
    const cs_restriction *restrictions;
    u64 job;
    worker_log logs[MOST_LOGS];
} all;

static worker_log *own_log(cs_worker *w)
{
    worker_log *log = &all.logs[w->number];
    if (log->job != all.job) {
        log->job = all.job;
        for (u32 seen = cs_load(all.used); seen <= w->number;)
            if (__atomic_compare_exchange_n(&all.used, &seen, w->number + 1, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_ACQUIRE))
                break;
        size_t size = all.room * sizeof(cs_event);
        if (!cs_reserve(&log->entries, size) ||
            !cs_reserve(&log->keys, KEYS_FOR_AN_ENTRY * all.room * sizeof(u64)))
            cs_exhausted(w, size);
    }
    return log;
}

static cs_event *entry(const worker_log *log, u32 number)
{
    return (cs_event *)log->entries.bytes + number;
}

static u64 mix(u64 hash, u64 value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

static u64 party(u64 group, u32 item, u32 site)
{
    return mix(mix(mix(1, group), item), site);
}

/* Where the key is, or would go. */
static u64 *slot_for(worker_log *log, u64 key)
{
    u64 *keys = (u64 *)log->keys.bytes, size = KEYS_FOR_AN_ENTRY * all.room, at = key % size;
    while (keys[at] && keys[at] != key)
        at = (at + 1) % size;
    return &keys[at];
}

/* A race is news once between two barriers for two work-items and their sites. An access races
 * with many earlier ones, and one is enough. Across groups one is enough for the whole group,
 * until the group writes there, for then its work-items race with each other too. */
static bool is_new_race(worker_log *log, const cs_event *race)
{
    u64 pair = party(race->group, race->item, race->site) +
               party(race->other_group, race->other_item, race->other_site);
    u64 address = mix(mix(1, race->object), race->values[0]);
    u64 written = mix(mix(address, race->group), race->rank) | 1;
    bool for_group = race->values[3] == CS_RELATION_OTHER_GROUP && !*slot_for(log, written);
    u64 who = party(race->group, for_group ? UINT32_MAX : race->item, race->site);
    u64 keys[] = {mix(mix(pair, race->object), race->rank) | 1,
                  mix(mix(mix(address, race->other_site), who), race->rank) | 1, written};
    if (*slot_for(log, keys[0]) || *slot_for(log, keys[1]))
        return false;
    for (int i = 0; i < 2 + (race->values[1] == CS_ACTION_WRITES); i++)
        *slot_for(log, keys[i]) = keys[i];
    return log->has_keys = true;
}

/* A race is filled in after it is logged, so it is judged when the next entry comes. */
static void settle(worker_log *log)
{
    if (log->count > log->settled) {
        const cs_event *last = entry(log, log->count - 1);
        log->count -= last->kind == CS_KIND_RACE && !is_new_race(log, last);
        cs_store(log->settled, log->count);
    }
}

/* These are faults of a group as a whole. */
static bool repeats(const worker_log *log, const cs_event *event)
{
    const cs_event *last = log->count ? entry(log, log->count - 1) : NULL;
    if (!last || last->kind != event->kind || last->group != event->group)
        return false;
    bool one_for_a_wait = event->kind == CS_KIND_COPY_SKIPPED || event->kind == CS_KIND_WAIT_INVALID;
    return event->kind == CS_KIND_COPY_UNWAITED || (one_for_a_wait && last->rank == event->rank);
}

cs_event *cs_log(cs_worker *w, u32 kind, u32 item, u32 site, u32 other_site, u32 object)
{
    worker_log *log = own_log(w);
    settle(log);
    if (log->count == all.room || kind == CS_KIND_DIVISION)
        return NULL;
    cs_event event = {kind, site, other_site, object, .count = 1, .sequence = log->count,
                      .rank = w->clocks[CS_GLOBAL_CLOCK].barrier, .group = w->group,
                      .other_group = w->group, .item = item};
    if (repeats(log, &event))
        return NULL;
    *entry(log, log->count) = event;
    return entry(log, log->count++);
}

/* Entries that are whole can be read at once, even if the kernel then never ends. */
static void log_values(cs_worker *w, cs_event event)
{
    cs_event *made = cs_log(w, event.kind, event.item, event.site, event.other_site, event.object);
    if (made) {
        made->other_item = event.other_item;
        made->places = event.places;
        memcpy(made->values, event.values, sizeof event.values);
        settle(own_log(w));
    } else {
        free(event.places);
    }
}

u32 cs_log_fault(cs_worker *w, u32 item, u64 site, u32 object, u64 room, u64 offset, u64 size,
                 u32 action)
{
    bool reads = action != CS_ACTION_WRITES && !(action & CS_ACTION_ONLY_STORES);
    bool writes = action & CS_ACTION_WRITES;
    action &= ~CS_ACTION_ONLY_STORES;
    cs_event event = {CS_KIND_BOUNDS, cs_site_number(site), 0, object, .item = item,
                      .values = {offset, size, action, -1}};
    if (offset >= room || size > room - offset) {
        log_values(w, event);
        cs_blame(w, item, site);
        return cs_is_in_parent(w, object, offset, size);
    }
    const cs_object *known = NULL;
    if (object < w->job->object_count)
        known = (cs_object *)w->context.objects + object;
    bool restricted = known && ((reads && !known->read_size) || (writes && !known->write_size));
    event.kind = restricted ? CS_KIND_PERMISSION : CS_KIND_ALIGNMENT;
    if (!restricted || known->space == CS_SPACE_CONSTANT) {
        if (!restricted || writes)
            log_values(w, event);
        if (restricted && writes)
            return false;
    }
    for (u32 i = 0; restricted && i < all.restriction_count; i++) {
        const cs_restriction *rule = &all.restrictions[i];
        event.values[3] = i;
        if (rule->object == object && (rule->writes ? writes : reads) && offset < rule->end &&
            rule->start < offset + size)
            log_values(w, event);
    }
    return true;
}

void cs_log_meeting(cs_worker *w, u32 leader, u32 first, u32 end)
{
    const cs_place *place = &w->places[leader];
    u32 flags = w->fibers[leader].flags, arrived = 0;
    for (u32 i = first; i < end; i++) {
        if (w->places[i].state == CS_STATE_DONE)
            continue;
        arrived++;
        if (memcmp(&w->places[i], place, sizeof *place) || w->fibers[i].flags != flags)
            log_values(w, (cs_event){CS_KIND_DIVERGENCE, w->places[i].site, place->site, .item = i,
                                     .other_item = leader, .values = {w->fibers[i].flags, flags}});
    }
    if (arrived < end - first)
        log_values(w, (cs_event){CS_KIND_DIVERGENCE, place->site, .item = leader,
                                 .values = {arrived, end - first}});
}

/* Keeps more words than an event holds. */
static void *kept(cs_worker *w, const u64 *mine, const u64 *theirs, size_t count)
{
    u64 *words = malloc(2 * count * sizeof *words);
    if (!words)
        cs_exhausted(w, 2 * count * sizeof *words);
    memcpy(words, mine, count * sizeof *words);
    memcpy(words + count, theirs, count * sizeof *words);
    return words;
}

void cs_log_copies(cs_worker *w, u32 item, const cs_copy *first, const cs_copy *mine)
{
    size_t count = sizeof mine->arguments / sizeof *mine->arguments;
    log_values(w, (cs_event){CS_KIND_COPY_DIFFERS, mine->site, first->site, .item = item,
                             .other_item = first->item,
                             .places = kept(w, mine->arguments, first->arguments, count)});
}

bool cs_log_wait(cs_worker *w, u32 item, u64 site, const u64 *events, u64 count)
{
    worker_log *log = own_log(w);
    u32 leader = 0, number = cs_site_number(site);
    while (leader < w->size && w->places[leader].state != CS_STATE_AT_BARRIER)
        leader++;
    if (leader == w->size) {
        log->awaited = events;
        log->awaited_count = count;
        return true;
    }
    if (w->places[leader].site != number)
        return false; /* That is logged when the group meets. */
    u64 same = 0;
    while (count == log->awaited_count && same < count && events[same] == log->awaited[same])
        same++;
    bool as_many = count == log->awaited_count;
    if (as_many && same == count)
        return true;
    u64 mine[] = {count, as_many, same, as_many ? events[same] : 0};
    u64 theirs[] = {log->awaited_count, as_many, same, as_many ? log->awaited[same] : 0};
    log_values(w, (cs_event){CS_KIND_DIVERGENCE, number, number, .item = item, .other_item = leader,
                             .places = kept(w, mine, theirs, 4)});
    return false;
}

/* The next job logs up to `room` entries in each worker. The restrictions must outlive it. */
CS_API void cs_log_begin(u32 room, const cs_restriction *restrictions, u32 count)
{
    all.room = room;
    all.restrictions = restrictions;
    all.restriction_count = count;
    all.job++;
    cs_logging = true;
}

/* One worker's entries, or NULL past the last. They may be read while the job runs. */
CS_API const cs_event *cs_log_entries(u32 worker, u32 *count, u32 job_has_ended)
{
    if (worker >= cs_load(all.used))
        return NULL;
    worker_log *log = &all.logs[worker];
    if (job_has_ended)
        settle(log);
    static const cs_event none;
    *count = cs_load(log->settled);
    return *count ? entry(log, 0) : &none;
}

CS_API void cs_log_end(void)
{
    for (worker_log *log = all.logs; log < all.logs + all.used; log++) {
        for (u32 i = 0; i < log->count; i++)
            free(entry(log, i)->places);
        if (log->has_keys)
            cs_zero(&log->keys, log->keys.size);
        *log = (worker_log){.entries = log->entries, .keys = log->keys};
    }
    all.used = 0;
    cs_logging = false;
}
