/* Barriers that work-items may not all reach, and work-group functions.
 *
 * A kernel with such barriers is one loop around a meeting place, which finished work-items reach
 * too. So no work-item ever waits at a barrier that another misses. */
enum { /* In a place's flags, above those of a barrier or the `Collective` bits. */
    CS_IS_COLLECTIVE = 1 << 30,
    CS_IS_WAIT = 1 << 29,
    CS_IS_FOR_SUB_GROUP = 1 << 28,
    CS_HAS_STOPPED = 1 << 27,
};

/* Where a work-item waits. Site 0 says that it has finished. */
typedef struct {
    uint site, flags;
    ulong iteration;
} cs_place;

CS_INLINE void cs_announce(volatile CS_SHADOWS cs_group *group, cs_place place)
{
    group->site = place.site;
    group->flags = place.flags;
    group->iteration = place.iteration;
}

CS_INLINE cs_place cs_announced(volatile CS_SHADOWS cs_group *group)
{
    cs_place place = {group->site, group->flags, group->iteration};
    return place;
}

CS_INLINE bool cs_is_elsewhere(cs_place a, cs_place b)
{
    return a.site != b.site || a.iteration != b.iteration;
}

/* The work-items do not all wait alike. Returns the place of the first that waits. */
CS_INLINE cs_place cs_diverge(cs_slot slot, volatile CS_SHADOWS cs_group *group, cs_place mine,
                              bool is_reported)
{
    /* The numbers count down, so that the greatest is the first work-item's. */
    uint number = 2048 - cs_item();
    if (mine.site)
        atomic_max(&group->leader, number);
    cs_gather();
    bool leads = group->leader == number;
    if (leads)
        cs_announce(group, mine);
    cs_gather();
    cs_place leaders = cs_announced(group);
    number += cs_is_elsewhere(mine, leaders) ? 4096 : 0;
    if (cs_is_elsewhere(mine, leaders) || mine.flags != leaders.flags)
        atomic_max(&group->other, number);
    cs_gather();
    if (group->other == number) {
        group->other_site = mine.site;
        group->other_flags = mine.flags;
    }
    cs_gather();
    ulong key = cs_key(CS_KIND_DIVERGENCE, leaders.site, group->other_site, 0);
    if (leads) { /* The first group to diverge in this way leaves its work-items' positions. */
        volatile __global cs_tally *tally = is_reported ? 0 : cs_tally_for(slot, key);
        bool is_first = tally && !atomic_or(&tally->relations, 1u);
        group->scene = is_first ? atomic_inc(&slot->scenes) : CS_ROOM_SCENES;
    }
    cs_gather();
    uint scene = group->scene;
    if (scene < CS_ROOM_SCENES) {
        volatile __global cs_position *position =
            cs_part(slot, cs_position, CS_SCENES_AT + scene * CS_SCENE_BYTES) + cs_item();
        position->state = mine.site ? CS_STATE_AT_BARRIER : CS_STATE_DONE;
        position->site = mine.site;
        position->iteration = mine.iteration;
        cs_device_fence();
    }
    cs_gather();
    if (leads) {
        uint other = scene < CS_ROOM_SCENES ? 2048 - group->other % 4096 : CS_UNKNOWN_ITEM;
        if (!is_reported)
            cs_record(slot, key, cs_pair(cs_item(), other), cs_group_number(), 0,
                      cs_pair(mine.flags, group->other_flags), scene, 0, 0);
        group->differs = group->leader = group->other = 0;
    }
    cs_gather();
    return leaders;
}

/* Returns where the group waits. If one work-item has been stopped, all count as finished. */
CS_INLINE cs_place cs_meet(cs_slot slot, volatile CS_SHADOWS cs_group *group, cs_place mine,
                           bool *has_diverged)
{
    if (!cs_item())
        cs_announce(group, mine);
    cs_gather();
    cs_place place = cs_announced(group);
    if (cs_is_elsewhere(mine, place) || mine.flags != place.flags || mine.flags == CS_HAS_STOPPED)
        atomic_or(&group->differs, mine.flags == CS_HAS_STOPPED ? 2u : 1u);
    cs_gather();
    if (group->differs & 2) {
        place.site = 0;
    } else if (group->differs) {
        place = cs_diverge(slot, group, mine, *has_diverged);
        *has_diverged = true;
    }
    return place;
}

/* As in runtime/run/collectives.c, values are widened to 64 bits, and real ones to doubles. */
CS_INLINE ulong cs_apply(uint how, ulong a, ulong b)
{
    uint operation = how & CS_COLLECTIVE_OPERATION;
    if (operation == CS_COLLECTIVE_OR)
        return a | b;
#ifdef cl_khr_fp64
    if (how & CS_COLLECTIVE_REAL) {
        double x = as_double(a), y = as_double(b);
        return as_ulong(operation == CS_COLLECTIVE_ADD ? x + y
                      : operation == CS_COLLECTIVE_MUL ? x * y
                      : operation == CS_COLLECTIVE_MIN ? fmin(x, y) : fmax(x, y));
    }
#endif
    if (operation == CS_COLLECTIVE_ADD)
        return a + b;
    if (operation == CS_COLLECTIVE_MUL)
        return a * b;
    if (operation == CS_COLLECTIVE_AND)
        return a & b;
    if (operation == CS_COLLECTIVE_XOR)
        return a ^ b;
    bool less = how & CS_COLLECTIVE_SIGNED ? (long)a < (long)b : a < b;
    return less == (operation == CS_COLLECTIVE_MIN) ? a : b;
}

/* The whole group calls it. `values` has a word for each work-item. `operand` is the operation's
 * identity, or for a broadcast the work-item to read from. Runs of 32 work-items, or of a sub-group,
 * are scanned side by side. */
CS_INLINE ulong cs_collective(volatile CS_SHADOWS ulong *values, uint how, ulong value, ulong operand)
{
    uint item = cs_item(), run = how & CS_COLLECTIVE_SUB_GROUP ? CS_SUB_GROUP_SIZE : 32;
    uint first = how & CS_COLLECTIVE_SUB_GROUP ? item / run * run : 0;
    uint end = how & CS_COLLECTIVE_SUB_GROUP ? min(first + run, cs_items()) : cs_items();
    bool broadcasts = (how & CS_COLLECTIVE_OPERATION) == CS_COLLECTIVE_BROADCAST;
    values[item] = value;
    cs_gather();
    if (!broadcasts && item % run == 0)
        for (uint n = item + 1; n < min(item + run, end); n++)
            values[n] = value = cs_apply(how, value, values[n]);
    cs_gather();
    ulong result = operand;
    if (broadcasts) {
        result = operand < end - first ? values[first + operand] : 0;
    } else {
        end = how & CS_COLLECTIVE_INCLUSIVE ? item + 1 : how & CS_COLLECTIVE_EXCLUSIVE ? item : end;
        for (uint start = first; start < end; start += run)
            result = cs_apply(how, result, values[min(start + run, end) - 1]);
    }
    cs_gather();
    return result;
}
