/* The model of a GPU: branch divergence, coalescing and bank conflicts, from a trace of a
 * work-group.
 *
 * Each work-item leaves a note for each block that it runs and each access that it makes. The notes
 * with the same site, iteration and warp make one step: one execution by the warp in lockstep. If a
 * group leaves more notes than fit, its busiest sites keep only every second step, which then
 * counts double. */
#include "mix.h"
#include "tally.h"

/* Global memory moves in SEGMENTs of bytes. Local memory has BANKS, each a WORD of bytes wide. */
enum { MOST_LANES = 128, SEGMENT = 32, BANKS = 32, WORD = 4 };
enum { WIDEST_ACCESS = 128, MOST_UNITS = MOST_LANES * (WIDEST_ACCESS / WORD + 1) };

typedef cs_site_tally site_tally;

typedef struct {
    u64 key;   /* A hash of the site, the iteration and the warp. */
    u64 value; /* An access's address, or the way that a block's branch went. */
    u32 site, next; /* `next` is the index, plus one, of the next note of its step. */
    uint16_t lane, size; /* `size` is 0 for a block. */
    bool is_local, is_first; /* `is_first` marks the head of a step's list. */
} note;

typedef struct {
    u32 halvings; /* One step in 2**halvings is sampled. */
    u32 kept;     /* The site's notes in the trace. */
} site_state;

/* The notes of a worker's running group. It lies after the worker's tally. */
typedef struct {
    u64 group; /* The linear id plus one, or 0 for none yet. */
    bool is_picked;
    u32 count;
    site_state *sites;
    u32 *slots; /* A hash table of steps, twice as long as the notes. */
    u64 units[MOST_UNITS]; /* Scratch space for `units_touched`. */
    note notes[];
} group_trace;

static struct {
    u64 sites, stride, picked;
    u32 warp, notes;
    bool runs_all;
    i64 *strides;
} model;

static group_trace *trace_of(const cs_worker *w)
{
    return (group_trace *)((site_tally *)w->context.tool_data + model.sites);
}

static bool is_kept(const group_trace *g, u32 site, u64 key)
{
    return !(key & (((u64)1 << g->sites[site].halvings) - 1));
}

/* Halves the sampling rate of the sites with at least the mean number of notes, until the trace is
 * at most three quarters full. */
static void downsample(group_trace *g)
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
    group_trace *g = trace_of(w);
    if (!g->is_picked)
        return;
    u64 warp = g->group * CS_LIMIT_GROUP_SIZE + item / model.warp;
    u64 key = mix(iteration + ((warp << 24) + site) * 0xA24BAED4963EE407u) | (u64)1 << 63;
    if (!is_kept(g, site, key))
        return;
    g->notes[g->count++] = (note){key, value, site, 0, item % model.warp, size, is_local, false};
    g->sites[site].kept++;
    if (g->count == model.notes)
        downsample(g);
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

/* For global memory: the segments that a step touches, and the fewest that could hold its bytes. */
static void count_transactions(group_trace *g, site_tally *t, const u64 *addresses, u32 count,
                               u32 size)
{
    u64 bytes = size;
    for (u32 i = 1; i < count; i++)
        bytes += addresses[i] - addresses[i - 1] < size ? addresses[i] - addresses[i - 1] : size;
    t->transactions = units_touched(addresses, count, size, SEGMENT, g->units);
    t->fewest = (bytes + SEGMENT - 1) / SEGMENT;
}

/* For local memory: a step takes as many passes as its busiest bank has different words. */
static void count_bank_conflicts(group_trace *g, site_tally *t, const u64 *addresses, u32 count,
                                 u32 size)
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

/* Whether four addresses are evenly spaced, or leave no gap as those of `a[i / 2]` do. `stride` gets
 * the largest distance between two neighbours. */
static bool has_stride(const u64 *addresses, u32 size, i64 *stride)
{
    bool is_even = true;
    *stride = 0;
    for (u32 i = 0; i < 3; i++) {
        u64 distance = addresses[i + 1] - addresses[i];
        i64 length = (i64)distance < 0 ? -distance : distance;
        is_even &= distance == addresses[1] - addresses[0];
        if (length > *stride)
            *stride = length;
    }
    return is_even || *stride <= size;
}

/* Adds one step, whose list of notes starts at `first`, to its site's tally. */
static void measure_step(cs_worker *w, group_trace *g, const note *first)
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
        i64 stride;
        step.regular = step.lanes > 3 && has_stride(values, first->size, &stride);
        if (step.regular)
            cs_store(model.strides[first->site], stride);
        sort(values, step.lanes);
        (first->is_local ? count_bank_conflicts : count_transactions)(
            g, &step, values, step.lanes, first->size);
    }
    u64 *sums = (u64 *)((site_tally *)w->context.tool_data + first->site);
    for (size_t i = 0; i < sizeof step / sizeof *sums; i++)
        sums[i] += ((u64 *)&step)[i] << g->sites[first->site].halvings;
}

/* Links the trace's notes into steps, measures each step, and empties the trace. */
CS_API void cs_judge_group(cs_worker *w)
{
    group_trace *g = trace_of(w);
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
            measure_step(w, g, n);
        g->sites[n->site].kept = 0;
    }
    memset(g->slots, 0, slots * sizeof *g->slots);
    g->count = 0;
}

/* One of each `stride` groups is picked to be traced, and has space for `notes` notes, a power of
 * two. The other groups run only if `runs_all`. `strides` gets, for each site, the last regular
 * distance between the addresses of neighbouring lanes. */
CS_API void cs_begin_warps(u64 sites, u64 warp, u64 stride, u64 notes, bool runs_all,
                           i64 *strides)
{
    model = (__typeof__(model)){sites, stride, 0, warp, notes, runs_all, strides};
}

CS_API u64 cs_groups_picked(void)
{
    return model.picked;
}

static void begin_worker(cs_worker *w)
{
    size_t size = model.notes * (sizeof(note) + 2 * sizeof(u32)) + model.sites * sizeof(site_state);
    cs_join_tally(w, sizeof(group_trace) + size);
    group_trace *g = trace_of(w);
    g->sites = (site_state *)(g->notes + model.notes);
    g->slots = (u32 *)(g->sites + model.sites);
}

/* Takes the place of a job's entry. When a new group begins, it measures the last one's trace. */
CS_API void cs_warps_entry(cs_worker *w, u32 item)
{
    if (!w->context.tool_data)
        begin_worker(w);
    group_trace *g = trace_of(w);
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
