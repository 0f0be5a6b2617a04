/* What is needed at run time to tell that a race cannot change a result. The compiler picks the
 * accesses that may qualify: see compiler/analysis/idioms/. */
#include "cells.h"

static bool has_cells(const cs_object *object, u64 offset, u64 size)
{
    return object->cells && offset < object->size && size <= object->size - offset;
}

/* Reports a write in `cell` that races with `a`, and leaves no record of `a`. A word whose bytes
 * were accessed separately is left out. */
static void report_writes(cs_worker *w, access a, const u64 cell[2], u32 idiom)
{
    bool local = a.object->space == CS_SPACE_LOCAL;
    const cs_clock *clock = &w->clocks[!local];
    for (int i = 0; i < 2 && cell[0] & ALL_BYTES; i++) {
        u64 old = cell[i];
        if (old >= clock->live && !(old & STRIDE_BITS) && conflict(a.action, action_of(old)) &&
            action_of(old) & WRITES && !is_ordered(w, a.item, local, old)) {
            cs_report_race(w, a, clock, old, 0, old & ALL_BYTES, idiom, false);
            return;
        }
    }
}

/* The race check of a read that only seeds a compare-exchange loop. A record of it could take the
 * place of another read's, and so pass a harmful race off as a harmless one. */
CS_API void cs_read_seed(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                         u64 size)
{
    if (cs_follows_fault(w, item, site) || !has_cells(object, offset, size))
        return;
    for (u64 word = (offset + 3) / 4; word < (offset + size) / 4; word++) {
        u64 *shared = (u64 *)object->cells + 2 * word, cell[2];
        for (u32 tries = 0;; cs_back_off(&tries)) {
            cell[0] = cs_load(shared[0]);
            cell[1] = cs_load(shared[1]);
            if (cell[0] != LOCKED && cell[0] == cs_load(shared[0]))
                break;
        }
        report_writes(w, (access){object, site, word, item, 0, 0}, cell, CS_IDIOM_SEED_READ);
    }
}

static cs_arrival *arrival_at(cs_worker *w, const char *word)
{
    return &w->arrivals[(uintptr_t)word / 4 % CS_ARRIVALS];
}

/* Called right before an atomic that counts the group in. Since the atomic's race check, another
 * thread may have reset the counter, and taken that check's record for an earlier arrival. So this
 * looks again, and keeps the cell locked until `cs_arrive`: a reset then comes wholly before the
 * atomic, which is a race, or wholly after it. */
CS_API void cs_before_arrival(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset,
                              u64 size)
{
    if (!cs_records.threaded || object->space == CS_SPACE_LOCAL || !has_cells(object, offset, size))
        return;
    access a = {object, site, offset / 4, item, WRITES | ATOMIC, 0};
    w->locked_cell = (u64 *)object->cells + 2 * a.word;
    w->locked_record = cs_lock_cell(w->locked_cell);
    report_writes(w, a, (u64[]){w->locked_record, w->locked_cell[1]}, CS_IDIOM_NONE);
}

/* Called right after that atomic, which has left `value` in the counter. */
CS_API void cs_arrive(cs_worker *w, u32 item, const void *counter, u64 size, u64 value)
{
    (void)item;
    if (w->locked_cell)
        cs_store(*w->locked_cell, w->locked_record);
    w->locked_cell = NULL;
    for (u64 done = 0; done < size; done += 4) {
        const char *word = (const char *)counter + done;
        *arrival_at(w, word) = (cs_arrival){word, w->serial, value >> 8 * done};
    }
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
