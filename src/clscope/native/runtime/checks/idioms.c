/* What is needed at run time to tell that a race cannot change a result. The compiler picks the
 * accesses that may qualify: see compiler/analysis/idioms/. */
#include "cells.h"

/* Reports the writes that race with an access, but leaves no record of it and takes no lock. Words
 * whose bytes were accessed separately are left out. */
static void probe(cs_worker *w, access a, u64 offset, u64 size, u32 idiom)
{
    if (!a.object->cells || offset >= a.object->size || size > a.object->size - offset)
        return;
    bool local = a.object->space == CS_SPACE_LOCAL;
    const cs_clock *clock = &w->clocks[!local];
    for (a.word = (offset + 3) / 4; a.word < (offset + size) / 4; a.word++) {
        u64 *shared = (u64 *)a.object->cells + 2 * a.word, cell[2];
        for (u32 tries = 0;; cs_back_off(&tries)) {
            cell[0] = cs_load(shared[0]);
            cell[1] = cs_load(shared[1]);
            if (cell[0] != LOCKED && cell[0] == cs_load(shared[0]))
                break;
        }
        for (int i = 0; i < 2 && cell[0] & ALL_BYTES; i++) {
            u64 old = cell[i];
            if (old >= clock->live && !(old & STRIDE_BITS) && conflict(a.action, action_of(old)) &&
                action_of(old) & WRITES && !is_ordered(w, a.item, local, old)) {
                cs_report_race(w, a, clock, old, 0, old & ALL_BYTES, idiom);
                break;
            }
        }
    }
}

/* The race check of a read that only seeds a compare-exchange loop. A record of it could take the
 * place of another read's, and so pass a harmful race off as a harmless one. */
CS_API void cs_read_seed(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                         u64 size)
{
    if (!cs_follows_fault(w, item, site))
        probe(w, (access){object, site, 0, item, 0, 0}, offset, size, CS_IDIOM_SEED_READ);
}

static cs_arrival *arrival_at(cs_worker *w, const char *word)
{
    return &w->arrivals[(uintptr_t)word / 4 % CS_ARRIVALS];
}

/* Called after an atomic that counts the group in, and has left `value` in the counter. */
CS_API void cs_arrive(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                      u64 size, u64 value)
{
    for (u64 done = 0; done < size; done += 4) {
        const char *word = (const char *)object->base + offset + done;
        *arrival_at(w, word) = (cs_arrival){word, w->serial, value >> 8 * done};
    }
    /* Another thread may have reset the counter between this atomic's race check and the atomic
     * itself, and taken that check's record for an earlier arrival. */
    if (cs_records.threaded)
        probe(w, (access){object, site, 0, item, WRITES | ATOMIC, 0}, offset, size, CS_IDIOM_NONE);
}

/* Called before the race check of a store that depends on what an arrival returned. */
CS_API void cs_before_reset(cs_worker *w, u32 item, u64 site)
{
    (void)item;
    w->reset_site = cs_site_number(site);
}

/* Whether `a` is such a store, and nobody has changed the counter since this group arrived. Anyone
 * who arrives later finds the store's record, and that is an ordinary race. */
bool cs_is_reset_by_last_arrival(cs_worker *w, access a)
{
    const char *word = (const char *)a.object->base + 4 * a.word;
    const cs_arrival *arrival = arrival_at(w, word);
    return a.action == WRITES && cs_site_number(a.site) == w->reset_site && arrival->word == word &&
           arrival->group_serial == w->serial && arrival->value == cs_load(*(const u32 *)word);
}
