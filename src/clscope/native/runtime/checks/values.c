/* The checks `values` and `numerics`.
 *
 * An operation that goes wrong, such as a conversion that overflows, is reported only once its
 * result is used. The kernel taints that result with the operation's label, a byte, and carries the
 * taint along itself. It tells the runtime of the birth and of each use, and the runtime pairs a
 * use with the work-item's latest birth under that label. */
#include "worker.h"

enum { LABEL_BITS = 8, LABEL_MASK = (1 << LABEL_BITS) - 1 };

static cs_birth *birth_of(cs_worker *w, u32 item, u32 label)
{
    return &w->births[(1031 * label + item) % (sizeof w->births / sizeof *w->births)];
}

/* Above its low byte, `label` has the lane that the operands are from. */
CS_API void cs_taint_born(cs_worker *w, u32 item, u64 site, u32 label, u64 first, u64 second,
                          u64 third)
{
    cs_operand_values operands = {first, second, third, label >> LABEL_BITS};
    label &= LABEL_MASK;
    cs_birth birth = {w->serial, label, item, cs_site_number(site), operands};
    *birth_of(w, item, label) = w->last_births[label] = birth;
}

static void use_label(cs_worker *w, u32 item, u64 site, u32 label, u32 times)
{
    const cs_birth *birth = birth_of(w, item, label);
    /* The value may have come from another work-item, through local memory. */
    if (birth->group_serial != w->serial || birth->label != label || birth->item != item)
        birth = &w->last_births[label];
    /* Local memory that this group has not written still has the taints of an earlier one. */
    if (birth->group_serial != w->serial)
        return;
    cs_event *event =
        cs_record(w, CS_KIND_TAINT, birth->item, birth->site, cs_site_number(site), 0);
    if (event) {
        event->values.operands = birth->operands;
        event->other_item = item;
    }
    if (w->last_event)
        w->last_event->count += times - 1;
}

static u32 greatest_label(const u8 *taints, u64 size)
{
    u8 label = 0;
    for (u64 i = 0; i < size; i++)
        label = taints[i] > label ? taints[i] : label;
    return label;
}

CS_API void cs_taint_used(cs_worker *w, u32 item, u64 site, u64 taint)
{
    use_label(w, item, site, greatest_label((const u8 *)&taint, sizeof taint), 1);
}

/* For a copy to global memory. */
CS_API void cs_taints_copied(cs_worker *w, u32 item, u64 site, const u8 *taints, u64 size)
{
    u32 label = greatest_label(taints, size);
    if (label)
        use_label(w, item, site, label, 1);
}

/* For what is reported on the spot. */
CS_API void cs_value_fault(cs_worker *w, u32 item, u64 site, u32 kind, u64 first, u64 second,
                           u64 third)
{
    cs_event *event = cs_record(w, kind, item, cs_site_number(site), 0, 0);
    if (event)
        event->values.operands = (cs_operand_values){first, second, third, 0};
}

/* Makes a call that the work-item has put off, and that it would have made so many `times`. */
static void replay_call(cs_worker *w, u32 item, const cs_deferred_call *call, const u32 *rows,
                        u32 times)
{
    const u32 *word = rows + call->first_row * w->size + item;
    u64 given[3] = {0};
    for (int n = 0; n < 3; n++)
        for (u32 part = 0; part < call->words[n]; part++, word += w->size)
            given[n] |= (u64)*word << 32 * part;
    if (call->function == CS_DEFERRED_TAINT_BORN) {
        cs_taint_born(w, item, call->site, call->constant, given[0], given[1], given[2]);
    } else if (call->function == CS_DEFERRED_TAINT_USED) {
        use_label(w, item, call->site, greatest_label((const u8 *)given, sizeof *given), times);
    } else {
        cs_value_fault(w, item, call->site, call->constant, given[0], given[1], given[2]);
        if (w->last_event)
            w->last_event->count += times - 1;
    }
}

/* Makes the calls that a group has put off: see compiler/targets/cpu/deferring.py. Row n counts,
 * for each work-item, how often it has reached `calls[n]`. */
CS_API void cs_replay(cs_worker *w, u32 is_needed, const void *calls, u32 count, const void *rows)
{
    if (!is_needed)
        return;
    const cs_deferred_call *all = calls;
    const u32 *counts = rows;
    /* A work-item may use a value that a later one made, so the births come first. */
    for (u32 n = 0; n < count; n++)
        for (u32 item = 0; all[n].function == CS_DEFERRED_TAINT_BORN && item < w->size; item++)
            if (counts[n * w->size + item])
                replay_call(w, item, &all[n], rows, 1);
    for (u32 item = 0; item < w->size; item++)
        for (u32 n = 0; n < count; n++)
            if (counts[n * w->size + item])
                replay_call(w, item, &all[n], rows, counts[n * w->size + item]);
}
