/* What happens before what, for the race check: barriers, waits for async copies, and releases and
 * acquires. It follows the rules of runtime/checks/clocks.c and ordering.c.
 *
 * Each work-item counts time by itself. The upper bits count what the whole group does together,
 * and so agree within it. The lowest CS_RELEASE_BITS count the work-item's own releases since. */
enum { CS_LOCAL, CS_GLOBAL };

#define CS_RELEASE_MASK ((1u << CS_RELEASE_BITS) - 1)

/* Where the fields of a race record lie: see races.cl. The executor chooses them for each launch. */
typedef struct {
    ulong base;
    uint time_shift, who_shift, item_bits;
    ulong who; /* The work-item itself. */
} cs_layout;

typedef struct {
    uint tick;
    ulong variables;
} cs_stamp;

typedef struct {
    cs_slot slot;
    cs_layout layouts[2];
    uint now;
    uint barrier;    /* The time of the last barrier or wait. */
    uint gathered;   /* That of the last at which all work-items had finished their reads. */
    uint ordered[2]; /* That of the last that fenced each memory. */
    uint sub_gathered, sub_ordered[2];
    ulong written; /* A Bloom filter of the cells that it has written since `barrier`. */
#if CS_COPIES
    uint events;   /* How many have been returned. */
    ulong pending; /* A bit for each event that has not been waited for. */
    uint pending_since[CS_ROOM_EVENTS], pending_sites[CS_ROOM_EVENTS];
#endif
#if CS_ORDERS
    volatile __global ulong *releases;
    uint release_mask;
    uint fenced[2], fenced_for_device, group_fenced, tick;
    cs_stamp observed, acquired;
#endif
} cs_clock;

CS_INLINE cs_layout cs_layout_of(ulong base, ulong widths, ulong group)
{
    cs_layout layout = {base, widths & 255, widths >> 8 & 255, widths >> 16, 0};
    layout.who = group << layout.item_bits | cs_item();
    return layout;
}

CS_INLINE uint cs_last_time(cs_layout layout)
{
    return (1ul << (layout.who_shift - layout.time_shift)) - 1;
}

/* An async copy stands in records as a work-item with this bit, and its event's number. */
CS_INLINE uint cs_async_bit(cs_layout layout)
{
    return CS_COPIES ? 1u << (layout.item_bits - 1) : 0;
}

CS_INLINE void cs_tick(cs_clock *clock)
{
    if (clock->now < 0x80000000u)
        clock->now = (clock->now | CS_RELEASE_MASK) + 1;
}

#if CS_ORDERS
CS_INLINE void cs_merge(cs_stamp *into, cs_stamp from)
{
    into->tick = max(into->tick, from.tick);
    into->variables |= from.variables;
}

/* Sets bits of a 64-bit word, with the 32-bit atomics that every device has. */
#define cs_add_bits(space, word, bits)                                         \
    do {                                                                       \
        if ((bits) & ~*(word)) {                                               \
            atomic_or((volatile space uint *)(word), (uint)(bits));            \
            atomic_or((volatile space uint *)(word) + 1, (uint)((bits) >> 32)); \
        }                                                                      \
    } while (0)

/* A group's own entry is that of the work-item after its last. Where there are too few entries,
 * releases are merged, which errs towards "ordered". */
CS_INLINE volatile __global cs_release *cs_release_of(const cs_clock *clock, ulong group, uint item)
{
    volatile __global cs_release *entries = cs_part(clock->releases, cs_release, CS_RELEASES_AT);
    uint width = (1u << clock->layouts[CS_GLOBAL].item_bits) + 1;
    return entries + ((group * width + item) & clock->release_mask);
}

CS_INLINE bool cs_is_acquired(const cs_clock *clock, volatile __global cs_release *release)
{
    uint tick = release->tick;
    return tick && tick <= clock->acquired.tick && release->variables & clock->acquired.variables;
}

CS_INLINE void cs_publish(volatile __global cs_release *release, uint tick, ulong variable)
{
    if (!release->tick)
        atomic_cmpxchg(&release->tick, 0u, tick);
    cs_add_bits(__global, &release->variables, variable);
}

CS_INLINE void cs_fence(cs_clock *clock, uint flags, uint order)
{
    if (order & CS_ORDER_ACQUIRE)
        cs_merge(&clock->acquired, clock->observed);
    if (!(order & CS_ORDER_RELEASE))
        return;
    /* When the count is used up, a release covers all until the next barrier. */
    uint until = clock->now + 1;
    if (until & CS_RELEASE_MASK)
        clock->now = until;
    if (flags & CS_FENCE_LOCAL)
        clock->fenced[CS_LOCAL] = until;
    if (flags & (CS_FENCE_GLOBAL | CS_FENCE_IMAGE)) {
        clock->fenced[CS_GLOBAL] = until;
        if (order & CS_ORDER_DEVICE)
            clock->fenced_for_device = until;
    }
}

CS_INLINE uint cs_variable(ulong address)
{
    return ((address >> 2) + (address >> 48) * 37) % CS_ROOM_VARIABLES;
}

/* Called before an atomic write, which releases the accesses that were fenced before it. */
static void cs_before_atomic(cs_clock *clock, volatile CS_SHADOWS cs_group *group, ulong address,
                             uint order)
{
    if (order & CS_ORDER_RELEASE)
        cs_fence(clock, CS_FENCE_LOCAL | CS_FENCE_GLOBAL, order & ~CS_ORDER_ACQUIRE);
    if (!(clock->fenced[CS_LOCAL] | clock->fenced[CS_GLOBAL] | clock->group_fenced))
        return;
    ulong bit = 1ul << cs_variable(address) % 64, covered = bit | clock->acquired.variables;
    cs_add_bits(__global, clock->releases + 1 + cs_variable(address), covered);
    if (!clock->tick)
        clock->tick = atomic_inc((volatile __global uint *)clock->releases) + 1;
    volatile __global cs_release *own = cs_release_of(clock, cs_group_number(), cs_item());
    atomic_max(&own->until_local, clock->fenced[CS_LOCAL]);
    atomic_max(&own->until_in_group, clock->fenced[CS_GLOBAL]);
    cs_publish(own, clock->tick, bit);
    if (order & CS_ORDER_DEVICE) {
        uint shared = clock->group_fenced;
        atomic_max(&own->until_in_device, clock->fenced_for_device);
        /* What it has acquired from releases of work-group scope, it passes on to the device. */
        if (clock->fenced_for_device && clock->acquired.tick)
            shared = max(shared, group->released_in_group);
        if (shared) {
            uint last = 1u << clock->layouts[CS_GLOBAL].item_bits;
            volatile __global cs_release *whole = cs_release_of(clock, cs_group_number(), last);
            atomic_max(&whole->until_in_device, shared);
            cs_publish(whole, clock->tick, bit);
        }
    } else {
        atomic_max(&group->released_in_group, clock->fenced[CS_GLOBAL]);
    }
    cs_device_fence();
}

/* Called after an atomic read. A relaxed one acquires only at the next fence. */
static void cs_after_atomic(cs_clock *clock, volatile CS_SHADOWS cs_group *group, ulong address,
                            uint order)
{
    cs_device_fence();
    cs_stamp stamp = {*(volatile __global uint *)clock->releases,
                      clock->releases[1 + cs_variable(address)]};
    if (!stamp.variables)
        return;
    if (order & CS_ORDER_ACQUIRE)
        cs_merge(&clock->acquired, stamp);
    else
        cs_merge(&clock->observed, stamp);
    atomic_max(&group->acquired_tick, stamp.tick);
    cs_add_bits(CS_SHADOWS, &group->acquired_variables, stamp.variables);
}

/* After a barrier, all work-items have acquired what any one had, and any of them can release what
 * all wrote. */
CS_INLINE void cs_share_history(cs_clock *clock, volatile CS_SHADOWS cs_group *group)
{
    cs_stamp latest = {group->acquired_tick, group->acquired_variables};
    cs_merge(&clock->acquired, latest);
    clock->group_fenced = clock->ordered[CS_GLOBAL];
}
#endif

/* For a wait for async copies, and as a part of every other barrier. */
CS_INLINE void cs_pass_wait(cs_clock *clock)
{
    cs_tick(clock);
    clock->barrier = clock->now;
    clock->written = 0;
}

CS_INLINE void cs_pass_barrier(cs_clock *clock, uint flags)
{
    cs_pass_wait(clock);
    clock->gathered = clock->now;
    if (flags & CS_FENCE_LOCAL)
        clock->ordered[CS_LOCAL] = clock->now;
    if (flags & (CS_FENCE_GLOBAL | CS_FENCE_IMAGE))
        clock->ordered[CS_GLOBAL] = clock->now;
}

/* A fence of global memory and then any barrier do what one barrier with that flag does. A fast
 * work-item may fence again before a slow one has looked, so barriers take turns with two words. */
#define cs_fenced_at(group, barrier) (&(group)->fenced_at_even)[(barrier) & 1]

/* All the sub-groups of a group pass theirs together, or the kernel is not run here. */
CS_INLINE void cs_pass_sub_barrier(cs_clock *clock, uint flags)
{
    cs_tick(clock);
    clock->sub_gathered = clock->now;
    if (flags & CS_FENCE_LOCAL)
        clock->sub_ordered[CS_LOCAL] = clock->now;
    if (flags & (CS_FENCE_GLOBAL | CS_FENCE_IMAGE))
        clock->sub_ordered[CS_GLOBAL] = clock->now;
}

#if CS_COPIES
/* Returns the copy's event. The copy gets a tick of the clock to itself. */
CS_INLINE ulong cs_begin_copy(cs_clock *clock, ulong event, uint site)
{
    event = event ? event : ++clock->events;
    uint number = event % CS_ROOM_EVENTS;
    cs_tick(clock);
    if (!(clock->pending >> number & 1)) {
        clock->pending_since[number] = clock->now;
        clock->pending_sites[number] = site;
    }
    clock->pending |= 1ul << number;
    return event;
}

CS_INLINE void cs_report_unwaited(const cs_clock *clock)
{
    for (uint n = 0; n < CS_ROOM_EVENTS && !cs_item(); n++)
        if (clock->pending >> n & 1)
            cs_report(clock->slot, cs_key(CS_KIND_COPY_UNWAITED, clock->pending_sites[n], 0, 0), 0, 0, 0);
}
#endif

CS_INLINE bool cs_in_one_sub_group(cs_layout layout, ulong who, ulong other)
{
    uint mask = (1u << layout.item_bits) - 1;
    return CS_SUB_GROUPS && (who & mask) / CS_SUB_GROUP_SIZE == (other & mask) / CS_SUB_GROUP_SIZE;
}

/* Whether what `other` did at `time` happens before what `who` does now. */
CS_INLINE bool cs_is_ordered(const cs_clock *clock, uint memory, ulong who, ulong other, uint time)
{
    cs_layout layout = clock->layouts[memory];
    bool in_group = !((who ^ other) >> layout.item_bits);
    uint item = other & ((1u << layout.item_bits) - 1);
    if (in_group) {
        /* A clock that has run out can hide a race, but must not invent one. */
        if (clock->now > cs_last_time(layout)) {
            clock->slot->clock_ran_out = 1;
            return true;
        }
#if CS_COPIES
        if (item & cs_async_bit(layout)) {
            uint number = item % CS_ROOM_EVENTS;
            return !(clock->pending >> number & 1) || time < clock->pending_since[number] ||
                   (who == other && time == clock->now);
        }
#endif
        if (who == other || time < clock->ordered[memory] || cs_items() == 1)
            return true;
        if (time < clock->sub_ordered[memory] && cs_in_one_sub_group(layout, who, other))
            return true;
    }
#if CS_ORDERS
    if (!clock->acquired.tick)
        return false;
    ulong group = in_group ? cs_group_number() : other >> layout.item_bits;
    volatile __global cs_release *theirs = cs_release_of(clock, group, item);
    if (in_group)
        return time < (memory == CS_LOCAL ? theirs->until_local : theirs->until_in_group) &&
               cs_is_acquired(clock, theirs);
    volatile __global cs_release *whole = cs_release_of(clock, group, 1u << layout.item_bits);
    return (!(item & cs_async_bit(layout)) && time < theirs->until_in_device &&
            cs_is_acquired(clock, theirs)) ||
           (time < whole->until_in_device && cs_is_acquired(clock, whole));
#else
    return false;
#endif
}

/* The same for a work-item of which only this is known: whether it is in the group. */
CS_INLINE bool cs_is_stranger_ordered(const cs_clock *clock, uint memory, bool in_group, uint time)
{
#if CS_ORDERS
    if (clock->acquired.tick)
        return true;
#endif
    uint since = max(clock->ordered[memory], clock->sub_ordered[memory]);
    return in_group && (time < since || clock->now > cs_last_time(clock->layouts[memory]));
}

/* Whether a read that `other` made at `time` is over, since both have been at a barrier: see
 * `is_finished_read` in runtime/checks/cells.h. */
CS_INLINE bool cs_is_finished(const cs_clock *clock, uint memory, ulong who, ulong other, uint time)
{
    cs_layout layout = clock->layouts[memory];
    if (CS_STRICT_RACES || (who ^ other) >> layout.item_bits || (who | other) & cs_async_bit(layout))
        return false;
    return time < clock->gathered ||
           (time < clock->sub_gathered && cs_in_one_sub_group(layout, who, other));
}
