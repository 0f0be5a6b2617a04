/* The model of a GPU: gathers the notes of a work-group's items into the steps of its warps.
 *
 * The notes that share a key (site, iteration and warp) make one step. If a group leaves more notes
 * than fit, its busiest sites keep only every second key, and their steps count double. */
#include "tally.h"

enum { MOST_LANES = 128, SEGMENT = 32, BANKS = 32, WORD = 4 };
enum { WIDEST_ACCESS = 128, MOST_UNITS = MOST_LANES * (WIDEST_ACCESS / WORD + 1) };

typedef cs_site_tally site_tally;

typedef struct {
    u64 key, value;
    u32 site, next; /* The next note of its step, from 1. */
    uint16_t lane, size;
    bool is_local, is_first;
} note;

typedef struct {
    u32 halvings, kept;
} site_state;

typedef struct {
    u64 group; /* From 1. */
    bool is_picked;
    u32 count;
    site_state *sites;
    u32 *slots; /* A hash table of steps, twice as long as the notes. */
    u64 units[MOST_UNITS];
    note notes[];
} gatherer;

static struct {
    u64 sites, stride, picked;
    u32 warp, notes;
    bool runs_all;
    i64 *strides;
} model;

static gatherer *gatherer_of(const cs_worker *w)
{
    return (gatherer *)((site_tally *)w->context.tool_data + model.sites);
}

static u64 mix(u64 x)
{
    x = (x ^ x >> 32) * 0x9E3779B97F4A7C15u;
    x = (x ^ x >> 29) * 0xD6E8FEB86659FD93u;
    return x ^ x >> 32;
}

static bool is_kept(const gatherer *g, u32 site, u64 key)
{
    return !(key & (((u64)1 << g->sites[site].halvings) - 1));
}

static void thin_out(gatherer *g)
{
    while (g->count > model.notes / 4 * 3) {
        u64 busy = 0;
        for (u64 site = 0; site < model.sites; site++)
            busy += g->sites[site].kept > 0;
        for (site_state *s = g->sites; s < g->sites + model.sites; s++) {
            s->halvings += s->kept >= g->count / busy && s->kept;
            s->kept = 0;
        }
        u32 left = 0;
        for (const note *n = g->notes; n < g->notes + g->count; n++)
            if (is_kept(g, n->site, n->key)) {
                g->sites[n->site].kept++;
                g->notes[left++] = *n;
            }
        g->count = left;
    }
}

static void add_note(cs_worker *w, u32 item, u32 site, u64 iteration, u64 value, u32 size, bool is_local)
{
    gatherer *g = gatherer_of(w);
    if (!g->is_picked)
        return;
    u64 warp = g->group * CS_LIMIT_GROUP_SIZE + item / model.warp;
    u64 key = mix(iteration + ((warp << 24) + site) * 0xA24BAED4963EE407u) | (u64)1 << 63;
    if (!is_kept(g, site, key))
        return;
    g->notes[g->count++] = (note){key, value, site, 0, item % model.warp, size, is_local, false};
    g->sites[site].kept++;
    if (g->count == model.notes)
        thin_out(g);
}

CS_API void cs_note_block(cs_worker *w, u32 item, u32 site, u64 iteration, u64 way)
{
    add_note(w, item, site, iteration, way, 0, false);
}

/* A size of 0 says that a generic pointer leads into another address space this time. */
CS_API void cs_note_access(cs_worker *w, u32 item, u32 site, u64 iteration, const void *pointer,
                           u32 size, u32 is_local)
{
    if (size)
        add_note(w, item, site, iteration, (uintptr_t)pointer, size, is_local);
}

static void sort(u64 *values, u32 count)
{
    for (u32 i = 1; i < count; i++)
        for (u32 j = i; j && values[j - 1] > values[j]; j--) {
            u64 larger = values[j - 1];
            values[j - 1] = values[j];
            values[j] = larger;
        }
}

/* Lists the aligned units that sorted accesses touch, each once. Returns how many there are. */
static u32 units_touched(const u64 *addresses, u32 count, u32 size, u32 unit, u64 *units)
{
    u32 found = 0;
    for (u32 i = 0; i < count; i++)
        for (u64 u = addresses[i] / unit; u <= (addresses[i] + size - 1) / unit; u++)
            if (!found || u > units[found - 1])
                units[found++] = u;
    return found;
}

static void judge_global(gatherer *g, site_tally *t, const u64 *addresses, u32 count, u32 size)
{
    u64 bytes = size;
    for (u32 i = 1; i < count; i++)
        bytes += addresses[i] - addresses[i - 1] < size ? addresses[i] - addresses[i - 1] : size;
    t->transactions = units_touched(addresses, count, size, SEGMENT, g->units);
    t->fewest = (bytes + SEGMENT - 1) / SEGMENT;
}

static void judge_local(gatherer *g, site_tally *t, const u64 *addresses, u32 count, u32 size)
{
    u32 depths[BANKS] = {0};
    t->words = units_touched(addresses, count, size, WORD, g->units);
    t->fewest = (t->words + BANKS - 1) / BANKS;
    for (u32 i = 0; i < t->words; i++) {
        u32 depth = ++depths[g->units[i] % BANKS];
        t->delayed_words += depth > t->fewest;
        if (depth > t->transactions)
            t->transactions = depth;
    }
}

static void judge_step(cs_worker *w, gatherer *g, const note *first)
{
    u64 by_lane[MOST_LANES], values[MOST_LANES];
    bool is_active[MOST_LANES] = {false};
    for (const note *n = first; n; n = n->next ? &g->notes[n->next - 1] : NULL) {
        by_lane[n->lane] = n->value;
        is_active[n->lane] = true;
    }
    site_tally step = {.steps = 1};
    for (u32 lane = 0; lane < model.warp; lane++)
        if (is_active[lane]) {
            values[step.lanes++] = by_lane[lane];
            step.divergent |= by_lane[lane] != values[0];
        }
    if (first->size) {
        step.regular = step.lanes > 3 && values[1] - values[0] == values[2] - values[1] &&
                       values[1] - values[0] == values[3] - values[2];
        if (step.regular)
            cs_store(model.strides[first->site], values[1] - values[0]);
        sort(values, step.lanes);
        (first->is_local ? judge_local : judge_global)(g, &step, values, step.lanes, first->size);
    }
    u64 *sums = (u64 *)((site_tally *)w->context.tool_data + first->site);
    for (size_t i = 0; i < sizeof step / sizeof *sums; i++)
        sums[i] += ((u64 *)&step)[i] << g->sites[first->site].halvings;
}

CS_API void cs_judge_group(cs_worker *w)
{
    gatherer *g = gatherer_of(w);
    u32 slots = 2;
    while (slots < 2 * g->count)
        slots *= 2;
    for (u32 i = 0; i < g->count; i++) {
        note *n = &g->notes[i];
        u32 slot = n->key >> 40 & (slots - 1);
        while (g->slots[slot] && g->notes[g->slots[slot] - 1].key != n->key)
            slot = (slot + 1) & (slots - 1);
        if ((n->next = g->slots[slot]))
            g->notes[n->next - 1].is_first = false;
        n->is_first = true;
        g->slots[slot] = i + 1;
    }
    for (const note *n = g->notes; n < g->notes + g->count; n++) {
        if (n->is_first)
            judge_step(w, g, n);
        g->sites[n->site].kept = 0;
    }
    memset(g->slots, 0, slots * sizeof *g->slots);
    g->count = 0;
}

/* One of each `stride` groups is picked, and may leave `notes`, a power of two. The others run
 * only if `runs_all`. `strides` gets each site's last distance between neighbours' addresses. */
CS_API void cs_begin_warps(u64 sites, u64 warp, u64 stride, u64 notes, bool runs_all,
                           i64 *strides)
{
    model = (__typeof__(model)){sites, stride, 0, warp, notes, runs_all, strides};
}

CS_API u64 cs_groups_picked(void)
{
    return model.picked;
}

static void join(cs_worker *w)
{
    size_t size = model.notes * (sizeof(note) + 2 * sizeof(u32)) + model.sites * sizeof(site_state);
    cs_join_tally(w, sizeof(gatherer) + size);
    gatherer *g = gatherer_of(w);
    g->sites = (site_state *)(g->notes + model.notes);
    g->slots = (u32 *)(g->sites + model.sites);
}

/* Stands in a job for the entry of a kernel that takes notes. */
CS_API void cs_warps_entry(cs_worker *w, u32 item)
{
    if (!w->context.tool_data)
        join(w);
    gatherer *g = gatherer_of(w);
    if (g->group != w->group + 1) {
        cs_judge_group(w);
        g->group = w->group + 1;
        g->is_picked = w->group % model.stride == mix(w->group / model.stride + 1) % model.stride;
        if (g->is_picked)
            __atomic_fetch_add(&model.picked, 1, __ATOMIC_RELAXED);
    }
    if (g->is_picked || model.runs_all)
        cs_tallied(w, item);
}
