/* Work-group and sub-group functions: reductions, scans and broadcasts. Each acts as a barrier, at
 * which the results of all work-items are computed. Values come widened to 64 bits, floating-point
 * ones as doubles. `how` has the bits of `layout.Collective`. */
#include "races.h"

#include <math.h>

CS_INLINE u64 apply_real(u32 operation, u64 left, u64 right)
{
    double a, b;
    memcpy(&a, &left, sizeof a);
    memcpy(&b, &right, sizeof b);
    a = operation == CS_COLLECTIVE_ADD ? a + b
      : operation == CS_COLLECTIVE_MUL ? a * b
      : operation == CS_COLLECTIVE_MIN ? fmin(a, b) : fmax(a, b);
    memcpy(&left, &a, sizeof a);
    return left;
}

CS_INLINE u64 apply(u32 how, u64 a, u64 b)
{
    u32 operation = how & CS_COLLECTIVE_OPERATION;
    if (operation == CS_COLLECTIVE_OR)
        return a | b;
    if (how & CS_COLLECTIVE_REAL)
        return apply_real(operation, a, b);
    if (operation == CS_COLLECTIVE_ADD)
        return a + b;
    if (operation == CS_COLLECTIVE_MUL)
        return a * b;
    if (operation == CS_COLLECTIVE_AND)
        return a & b;
    if (operation == CS_COLLECTIVE_XOR)
        return a ^ b;
    bool less = how & CS_COLLECTIVE_SIGNED ? (int64_t)a < (int64_t)b : a < b;
    return less == (operation == CS_COLLECTIVE_MIN) ? a : b;
}

CS_INLINE void scan(u32 how, u64 total, u32 count, const u64 *values, u64 *results)
{
    if (how & (CS_COLLECTIVE_INCLUSIVE | CS_COLLECTIVE_EXCLUSIVE)) {
        for (u32 i = 0; i < count; i++) {
            u64 before = total;
            total = apply(how, total, values[i]);
            results[i] = how & CS_COLLECTIVE_EXCLUSIVE ? before : total;
        }
        return;
    }
    for (u32 i = 0; i < count; i++)
        total = apply(how, total, values[i]);
    for (u32 i = 0; i < count; i++)
        results[i] = total;
}

/* Beforehand, each of the `operands` is the operation's `identity`, or for a broadcast the work-item
 * to read from. Afterwards it is the result. */
static void combine(u32 how, u64 identity, u32 count, const u64 *values, u64 *operands)
{
    u32 operation = how & CS_COLLECTIVE_OPERATION;
    u32 kind = how & (CS_COLLECTIVE_INCLUSIVE | CS_COLLECTIVE_EXCLUSIVE);
    if (operation == CS_COLLECTIVE_BROADCAST)
        for (u32 i = 0; i < count; i++)
            operands[i] = operands[i] < count ? values[operands[i]] : 0;
    else if (operation != CS_COLLECTIVE_ADD)
        scan(how, identity, count, values, operands);
    else if (how & CS_COLLECTIVE_REAL) /* The commonest get loops with no choice in them. */
        scan(CS_COLLECTIVE_ADD | CS_COLLECTIVE_REAL | kind, identity, count, values, operands);
    else
        scan(CS_COLLECTIVE_ADD | kind, identity, count, values, operands);
}

/* For the fibers from `first` to `end`. After divergence, some may be somewhere else. */
void cs_combine(cs_worker *w, u32 first, u32 end)
{
    u32 leader = first;
    while (leader + 1 < end && !(w->fibers[leader].flags & CS_IS_COLLECTIVE))
        leader++;
    combine(w->fibers[leader].flags, w->operands[leader], end - first, w->values + first,
            w->operands + first);
}

/* For a kernel that runs as loops over its work-items, all of which have stored their arguments. */
CS_API void cs_combine_group(cs_worker *w, u32 how, const u64 *values, u64 *operands)
{
    if (!(how & CS_COLLECTIVE_SUB_GROUP)) {
        combine(how, operands[0], w->size, values, operands);
        cs_pass_barrier(w, 0);
        return;
    }
    for (u32 first = 0, size = w->job->sub_group_size; first < w->size; first += size) {
        u32 count = w->size - first < size ? w->size - first : size;
        combine(how, operands[first], count, values + first, operands + first);
    }
}

CS_API u64 cs_collective(cs_worker *w, u32 item, u64 site, u64 iteration, u32 how, u64 value, u64 operand)
{
    w->values[item] = value;
    w->operands[item] = operand;
    u32 state = how & CS_COLLECTIVE_SUB_GROUP ? CS_STATE_AT_SUB_BARRIER : CS_STATE_AT_BARRIER;
    cs_wait(w, item, site, iteration, state, how | CS_IS_COLLECTIVE);
    return w->operands[item];
}
