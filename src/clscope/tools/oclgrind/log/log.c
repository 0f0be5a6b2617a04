/* Logs each occurrence of a fault separately and in order, as Oclgrind reports them. It replaces
 * the runtime's merging of events, through `cs_hooks`.
 *
 * Each worker fills a log of its own. A worker runs its groups in ascending order, so the first N
 * entries of the whole launch are among the first N of the logs. */
#include "log_abi.h"

enum { KEYS_FOR_AN_ENTRY = 6 }; /* A race adds up to three, so the set is at most half full. */

typedef struct {
    cs_pages entries;
    cs_pages keys;        /* A hash set, by which `is_new_race` knows the races so far. */
    u64 job;              /* The job that it was last used for. */
    u32 count, published; /* Its entries, and those of them that Python may read. */
    bool has_keys;
    const u64 *awaited;   /* The events of the first work-item at a `wait_group_events`. */
    u64 awaited_count;
} worker_log;

static struct {
    u32 capacity; /* The most entries of one log. */
    u32 restriction_count;
    u32 used;     /* The logs that this job has begun. */
    const cs_restriction *restrictions;
    u64 job;
    worker_log logs[CS_LIMIT_WORKERS];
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
        size_t size = all.capacity * sizeof(cs_log_entry);
        if (!cs_reserve(&log->entries, size) ||
            !cs_reserve(&log->keys, KEYS_FOR_AN_ENTRY * all.capacity * sizeof(u64)))
            cs_exhausted(w, size);
    }
    return log;
}

static cs_log_entry *entry(const worker_log *log, u32 number)
{
    return (cs_log_entry *)log->entries.bytes + number;
}

static u64 mix(u64 hash, u64 value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

static u64 hash_access(u64 group, u32 item, u32 site)
{
    return mix(mix(mix(1, group), item), site);
}

/* Where the key is in the hash set, or would go. It uses linear probing; 0 is an empty slot. */
static u64 *slot_for(worker_log *log, u64 key)
{
    u64 *keys = (u64 *)log->keys.bytes, size = KEYS_FOR_AN_ENTRY * all.capacity;
    u64 at = key % size;
    while (keys[at] && keys[at] != key)
        at = (at + 1) % size;
    return &keys[at];
}

/* Drops duplicate races. Between two barriers, one is logged for each pair of work-items and sites.
 * Of the races of one access with many earlier ones at a site, only the first is logged. A race
 * with another group is logged once for this whole group, until the group writes that address: from
 * then on its work-items race with each other too. */
static bool is_new_race(worker_log *log, const cs_log_entry *logged)
{
    const cs_event *event = &logged->base;
    const cs_race_values *race = &event->values.race;
    u64 pair = hash_access(event->group, event->item, event->site) +
               hash_access(event->other_group, event->other_item, event->other_site);
    u64 address = mix(mix(1, event->object), race->offset);
    u64 written = mix(mix(address, event->group), logged->barrier) | 1;
    bool for_group = race->relation == CS_RELATION_OTHER_GROUP && !*slot_for(log, written);
    u64 who = hash_access(event->group, for_group ? UINT32_MAX : event->item, event->site);
    u64 keys[] = {mix(mix(pair, event->object), logged->barrier) | 1,
                  mix(mix(mix(address, event->other_site), who), logged->barrier) | 1, written};
    if (*slot_for(log, keys[0]) || *slot_for(log, keys[1]))
        return false;
    for (int i = 0; i < 2 + (race->action == CS_ACTION_WRITES); i++)
        *slot_for(log, keys[i]) = keys[i];
    return log->has_keys = true;
}

/* Lets Python read the newest entry, or drops it if it is a duplicate race. The runtime fills an
 * entry in after it is logged, so this is done at the latest when the next one comes. */
static void publish(worker_log *log)
{
    if (log->count > log->published) {
        const cs_log_entry *last = entry(log, log->count - 1);
        log->count -= last->base.kind == CS_KIND_RACE && !is_new_race(log, last);
        cs_store(log->published, log->count);
    }
}

/* Faults of a group as a whole are logged once, not for each of its work-items. */
static bool is_repeat(const worker_log *log, const cs_log_entry *next)
{
    const cs_log_entry *last = log->count ? entry(log, log->count - 1) : NULL;
    u32 kind = next->base.kind;
    if (!last || last->base.kind != kind || last->base.group != next->base.group)
        return false;
    bool one_for_a_wait = kind == CS_KIND_COPY_SKIPPED || kind == CS_KIND_WAIT_INVALID;
    return kind == CS_KIND_COPY_UNWAITED || (one_for_a_wait && last->barrier == next->barrier);
}

/* Returns NULL if the log is full, or if the entry is not wanted. */
static cs_log_entry *append(cs_worker *w, cs_log_entry next)
{
    worker_log *log = own_log(w);
    publish(log);
    next.base.count = 1;
    next.base.sequence = log->count;
    next.base.group = next.base.other_group = w->group;
    next.barrier = w->clocks[CS_GLOBAL_CLOCK].barrier;
    if (log->count == all.capacity || next.base.kind == CS_KIND_DIVISION || is_repeat(log, &next))
        return NULL;
    *entry(log, log->count) = next;
    return entry(log, log->count++);
}

/* For an entry that is already filled in. It is published at once, so it can be read even if the
 * kernel then never ends. */
static void append_complete(cs_worker *w, cs_log_entry complete)
{
    if (append(w, complete))
        publish(own_log(w));
}

static cs_event *record(cs_worker *w, u32 kind, u32 item, u32 site, u32 other_site, u32 object)
{
    cs_log_entry *made = append(w, (cs_log_entry){.base = {kind, site, other_site, object, .item = item}});
    return made ? &made->base : NULL;
}

/* An access that lies inside its object always goes ahead, unless it writes constant memory. */
static u32 fault(cs_worker *w, u32 item, u64 site, u32 object, u64 object_size, u64 offset,
                 u64 size, u32 action)
{
    bool reads = action != CS_ACTION_WRITES && !(action & CS_ACTION_ONLY_STORES);
    bool writes = action & CS_ACTION_WRITES;
    cs_log_entry logged = {
        .base = {CS_KIND_BOUNDS, cs_site_number(site), 0, object, .item = item,
                 .values.access = {offset, size, action & ~CS_ACTION_ONLY_STORES, false}},
        .restriction = -1};
    if (offset >= object_size || size > object_size - offset) {
        append_complete(w, logged);
        cs_mark_faulted(w, item, site);
        return cs_is_in_parent(w, object, offset, size);
    }
    const cs_object *descriptor = NULL;
    if (object < w->job->object_count)
        descriptor = (cs_object *)w->context.objects + object;
    bool restricted =
        descriptor && ((reads && !descriptor->read_size) || (writes && !descriptor->write_size));
    logged.base.kind = restricted ? CS_KIND_PERMISSION : CS_KIND_ALIGNMENT;
    if (!restricted || descriptor->space == CS_SPACE_CONSTANT) {
        if (!restricted || writes)
            append_complete(w, logged);
        if (restricted && writes)
            return false;
    }
    for (u32 i = 0; restricted && i < all.restriction_count; i++) {
        const cs_restriction *rule = &all.restrictions[i];
        logged.restriction = i;
        if (rule->object == object && (rule->writes ? writes : reads) && offset < rule->end &&
            rule->start < offset + size)
            append_complete(w, logged);
    }
    return true;
}

static cs_log_entry divergence(u32 item, u32 site, u32 leader, u32 leader_site)
{
    return (cs_log_entry){
        .base = {CS_KIND_DIVERGENCE, site, leader_site, .item = item, .other_item = leader}};
}

static void compare_barriers(cs_worker *w, u32 leader, u32 first, u32 end)
{
    const cs_position *position = &w->positions[leader];
    u32 flags = w->fibers[leader].flags, arrived = 0;
    for (u32 i = first; i < end; i++) {
        if (w->positions[i].state == CS_STATE_DONE)
            continue;
        arrived++;
        if (memcmp(&w->positions[i], position, sizeof *position) || w->fibers[i].flags != flags) {
            cs_log_entry logged = divergence(i, w->positions[i].site, leader, position->site);
            logged.base.values.divergence = (cs_divergence_values){w->fibers[i].flags, flags};
            append_complete(w, logged);
        }
    }
    if (arrived < end - first) {
        cs_log_entry logged = divergence(leader, position->site, 0, 0);
        logged.arrived = arrived;
        logged.expected = end - first;
        append_complete(w, logged);
    }
}

static void copies_differ(cs_worker *w, u32 item, const cs_copy *first, const cs_copy *mine)
{
    cs_log_entry logged = {.base = {CS_KIND_COPY_DIFFERS, mine->site, first->site, .item = item,
                                    .other_item = first->item}};
    memcpy(logged.copy, mine->arguments, sizeof logged.copy);
    memcpy(logged.other_copy, first->arguments, sizeof logged.other_copy);
    append_complete(w, logged);
}

/* Compares a work-item's list of events with that of the first work-item at the same wait. Returns
 * false if they differ, since only the first list is waited for. */
static bool compare_waits(cs_worker *w, u32 item, u64 site, const u64 *events, u64 count)
{
    worker_log *log = own_log(w);
    u32 leader = 0, number = cs_site_number(site);
    while (leader < w->size && w->positions[leader].state != CS_STATE_AT_BARRIER)
        leader++;
    if (leader == w->size) {
        log->awaited = events;
        log->awaited_count = count;
        return true;
    }
    if (w->positions[leader].site != number)
        return false; /* `compare_barriers` logs that. */
    bool as_many = count == log->awaited_count;
    u64 same = 0;
    while (as_many && same < count && events[same] == log->awaited[same])
        same++;
    if (as_many && same == count)
        return true;
    cs_log_entry logged = divergence(item, number, leader, number);
    logged.has_waits = true;
    logged.wait = (cs_wait_list){count, as_many, same, as_many ? events[same] : 0};
    logged.other_wait =
        (cs_wait_list){log->awaited_count, as_many, same, as_many ? log->awaited[same] : 0};
    append_complete(w, logged);
    return false;
}

CS_API const cs_hooks cs_log_hooks = {.record = record,
                                      .fault = fault,
                                      .compare_barriers = compare_barriers,
                                      .copies_differ = copies_differ,
                                      .compare_waits = compare_waits,
                                      .reports_consequences = true,
                                      .reports_destinations = true,
                                      .defers_copies = true};

/* Empties the logs. The next job logs up to `room` entries in each worker, and the restrictions
 * must outlive it. */
CS_API void cs_log_begin(u32 room, const cs_restriction *restrictions, u32 count)
{
    for (worker_log *log = all.logs; log < all.logs + all.used; log++) {
        if (log->has_keys)
            cs_zero(&log->keys, log->keys.size);
        *log = (worker_log){.entries = log->entries, .keys = log->keys};
    }
    all.used = 0;
    all.capacity = room;
    all.restrictions = restrictions;
    all.restriction_count = count;
    all.job++;
}

/* One worker's entries, or NULL past the last worker. They may be read while the job runs. With
 * `is_at_rest`, no entry is half made, so the newest is among them. */
CS_API const cs_log_entry *cs_log_entries(u32 worker, u32 *count, bool is_at_rest)
{
    if (worker >= cs_load(all.used))
        return NULL;
    worker_log *log = &all.logs[worker];
    if (is_at_rest)
        publish(log);
    static const cs_log_entry none;
    *count = cs_load(log->published);
    return *count ? entry(log, 0) : &none;
}

/* For the debugger, which calls it between two accesses. */
CS_API u32 cs_log_length(void)
{
    u32 total = 0, count;
    for (u32 worker = 0; cs_log_entries(worker, &count, true); worker++)
        total += count;
    return total;
}
