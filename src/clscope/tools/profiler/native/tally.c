/* Runs the tallying form of a kernel: one that is instrumented to add to an array of counters, the
 * tally. Each worker has its own array, and they are summed at the end. */
#include "tally.h"

#include <stdlib.h>

enum { CACHE_LINE = 64 };

cs_entry *cs_tallied;

static struct {
    u64 words;
    u32 joined;
    cs_worker *workers[CS_LIMIT_WORKERS];
} tally;

CS_API void cs_begin_tally(void *entry, u64 words)
{
    cs_tallied = entry;
    tally.words = words;
    tally.joined = 0;
}

void cs_join_tally(cs_worker *w, size_t extra)
{
    size_t size = tally.words * sizeof(u64) + extra + CACHE_LINE;
    if (!(w->context.tool_data = calloc(size, 1)))
        cs_exhausted(w, size);
    tally.workers[__atomic_fetch_add(&tally.joined, 1, __ATOMIC_RELAXED)] = w;
}

/* Takes the place of a job's entry, to give each worker its counters before the kernel runs. */
CS_API void cs_count_entry(cs_worker *w, u32 item)
{
    if (cs_unlikely(!w->context.tool_data))
        cs_join_tally(w, 0);
    cs_tallied(w, item);
}

/* Adds the workers' words to `totals`, if it is given. `finish` sees each worker first. */
CS_API void cs_end_tally(u64 *totals, void *finish)
{
    for (u32 i = 0; i < tally.joined; i++) {
        cs_worker *w = tally.workers[i];
        if (finish)
            ((void (*)(cs_worker *))finish)(w);
        for (u64 word = 0; totals && word < tally.words; word++)
            totals[word] += ((u64 *)w->context.tool_data)[word];
        free(w->context.tool_data);
        w->context.tool_data = NULL;
    }
}
