/* Work-group and sub-group functions: reductions, scans and broadcasts. Each acts as a barrier, at
 * which the results of all work-items are computed. Values come widened to 64 bits, floating-point
 * ones as doubles. `how` has the bits of `layout.Collective`. */
#include "worker.h"

#include <math.h>

static u64 apply_real(u32 operation, u64 left, u64 right)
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

static u64 apply(u32 how, u64 a, u64 b)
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

/* Computes the results for the work-items from `first` to `end`. Beforehand, a fiber's `operand` is
 * the operation's identity, or for a broadcast the work-item to read from. Afterwards it is the
 * result. */
void cs_combine(cs_worker *w, u32 first, u32 end)
{
    cs_fiber *fibers = w->fibers;
    u32 leader = first;
    while (leader + 1 < end && !(fibers[leader].flags & CS_IS_COLLECTIVE))
        leader++;
    u32 how = fibers[leader].flags;
    u64 total = fibers[leader].operand;

    if ((how & CS_COLLECTIVE_OPERATION) == CS_COLLECTIVE_BROADCAST) {
        for (u32 i = first; i < end; i++) {
            u64 source = fibers[i].operand;
            fibers[i].operand = source < end - first ? fibers[first + source].value : 0;
        }
        return;
    }
    for (u32 i = first; i < end; i++) {
        u64 before = total;
        total = apply(how, total, fibers[i].value);
        fibers[i].operand = how & CS_COLLECTIVE_EXCLUSIVE ? before : total;
    }
    if (!(how & (CS_COLLECTIVE_INCLUSIVE | CS_COLLECTIVE_EXCLUSIVE)))
        for (u32 i = first; i < end; i++)
            fibers[i].operand = total;
}

CS_API u64 cs_collective(cs_worker *w, u32 item, u64 site, u64 iteration, u32 how, u64 value, u64 operand)
{
    w->fibers[item].value = value;
    w->fibers[item].operand = operand;
    u32 state = how & CS_COLLECTIVE_SUB_GROUP ? CS_STATE_AT_SUB_BARRIER : CS_STATE_AT_BARRIER;
    cs_wait(w, item, site, iteration, state, how | CS_IS_COLLECTIVE);
    return w->fibers[item].operand;
}
