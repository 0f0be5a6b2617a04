/* The race check: a happens-before detector that takes no lock.
 *
 * Memory is divided into granules, as large as the kernel's accesses allow, and each has a cell.
 * A cell has one 64-bit record for each `Plane`, or kind of access, that the kernel makes there:
 *
 *     | base | group | work-item | time | payload | site | REWRITTEN | FAR | SHARED |
 *            \------- who -------/
 *
 * A record below the launch's base is stale, so cells seldom need clearing. SHARED says that another
 * work-item has made such an access too, in no order with this one, and FAR that it is of another
 * group. The payload of a plain write is a hash of its value. That of any other access is the other
 * work-item's site, and its distance from `who`, or 0 if that does not fit; and in
 * the place of REWRITTEN it has CS_AT_ONE_TIME, if both accesses were made at the record's time.
 *
 * An access first enters its own record with an atomic, and then reads those that it conflicts with.
 * So of two accesses at the same moment, one at least sees the other. */
#define CS_PAYLOAD_SHIFT (CS_RECORD_FLAG_BITS + CS_SITE_BITS)
#define CS_AT_ONE_TIME CS_RECORD_REWRITTEN
#define CS_STRANGER (~0ul)

/* One access to one granule. `site` counts only the sites that are watched. */
typedef struct {
    uint memory, plane, site, object;
    uint idiom; /* Why a race with an atomic is harmless, if the kernel knows that it is. */
    ulong who, offset, value;
} cs_access;

/* A work-item that a record tells of. */
typedef struct {
    ulong who; /* CS_STRANGER if that is not known. */
    uint time, site;
    bool in_group; /* Whether it is in the group of the work-item that reads the record. */
} cs_party;

CS_INLINE ulong cs_payload_mask(cs_layout layout)
{
    return (1ul << layout.time_shift) - (1ul << CS_PAYLOAD_SHIFT);
}

CS_INLINE ulong cs_record_of(const cs_clock *clock, cs_access a)
{
    cs_layout layout = clock->layouts[a.memory];
    ulong hash = cs_mix(a.value) >> (64 - layout.time_shift) & cs_payload_mask(layout);
    return layout.base | a.who << layout.who_shift |
           (ulong)min(clock->now, cs_last_time(layout)) << layout.time_shift |
           (a.plane == CS_PLANE_WRITE ? hash : 0) | a.site << CS_RECORD_FLAG_BITS;
}

CS_INLINE cs_party cs_first_party(cs_layout layout, ulong record)
{
    cs_party party = {(record - layout.base) >> layout.who_shift,
                      record >> layout.time_shift & cs_last_time(layout),
                      record >> CS_RECORD_FLAG_BITS & ((1u << CS_SITE_BITS) - 1), false};
    party.in_group = !((party.who ^ layout.who) >> layout.item_bits);
    return party;
}

/* Of a SHARED record. A time that is not kept is taken to be as early as it can be. */
CS_INLINE cs_party cs_second_party(cs_layout layout, ulong record, uint plane)
{
    cs_party party = cs_first_party(layout, record);
    long distance = 0;
    if (plane != CS_PLANE_WRITE) {
        uint spare = 64 - layout.time_shift;
        distance = (long)(record << spare) >> (spare + CS_PAYLOAD_SHIFT + CS_SITE_BITS);
        party.site = record >> CS_PAYLOAD_SHIFT & ((1u << CS_SITE_BITS) - 1);
    }
    if (plane == CS_PLANE_WRITE || !(record & CS_AT_ONE_TIME))
        party.time = record & CS_RECORD_FAR ? 0 : party.time & ~CS_RELEASE_MASK;
    party.who = distance ? party.who + distance : CS_STRANGER;
    if (record & CS_RECORD_FAR)
        party.in_group = distance && !((party.who ^ layout.who) >> layout.item_bits);
    return party;
}

CS_INLINE bool cs_is_before(const cs_clock *clock, cs_access a, cs_party party)
{
    return party.who == CS_STRANGER
               ? cs_is_stranger_ordered(clock, a.memory, party.in_group, party.time)
               : cs_is_ordered(clock, a.memory, a.who, party.who, party.time);
}

CS_INLINE bool cs_has_finished(const cs_clock *clock, cs_access a, cs_party party, uint plane)
{
    if (plane & CS_ACTION_WRITES || !party.in_group)
        return false;
    return party.who == CS_STRANGER ? !CS_STRICT_RACES && party.time < clock->gathered
                                    : cs_is_finished(clock, a.memory, a.who, party.who, party.time);
}

/* The event's sites are numbered as the records' are. */
CS_INLINE void cs_report_race(const cs_clock *clock, cs_access a, cs_party party, uint plane)
{
    cs_layout layout = clock->layouts[a.memory];
    bool is_known = party.who != CS_STRANGER;
    bool is_copy = is_known && party.who & cs_async_bit(layout);
    uint idiom = cs_has_finished(clock, a, party, plane) ? CS_IDIOM_READ_BEFORE_BARRIER
               : (plane | a.plane) & CS_PLANE_SEED_READ ? CS_IDIOM_SEED_READ
               : plane & CS_ACTION_ATOMIC ? a.idiom : CS_IDIOM_NONE;
    uint relation = !party.in_group ? CS_RELATION_OTHER_GROUP
                  : is_copy || a.who & cs_async_bit(layout) ? CS_RELATION_ASYNC_COPY
                  : party.time < clock->barrier ? CS_RELATION_WRONG_FENCE : CS_RELATION_NO_BARRIER;
    uint other = !is_known ? CS_UNKNOWN_ITEM : is_copy ? 0 : party.who & ((1u << layout.item_bits) - 1);
    cs_record(clock->slot, cs_key(idiom ? CS_KIND_HARMLESS_RACE : CS_KIND_RACE, a.site, party.site, a.object),
              cs_pair(cs_item(), other),
              party.in_group || !is_known ? cs_group_number() : party.who >> layout.item_bits,
              cs_pair(1u << relation, is_known ? cs_item() ^ other : 0), a.offset,
              cs_pair(a.plane & ~CS_PLANE_SEED_READ, plane & ~CS_PLANE_SEED_READ), relation, idiom);
}

/* Reports the races of `a` with a live record of a plane that it conflicts with. */
CS_INLINE void cs_judge(const cs_clock *clock, cs_access a, ulong record, uint plane)
{
    cs_layout layout = clock->layouts[a.memory];
    for (uint n = 0; n <= (record & CS_RECORD_SHARED); n++) {
        cs_party party = n ? cs_second_party(layout, record, plane) : cs_first_party(layout, record);
        if (!cs_is_before(clock, a, party))
            cs_report_race(clock, a, party, plane);
    }
}

/* What a live record becomes by one more access of its own kind, other than a plain write. It keeps
 * two work-items, of different groups or sub-groups if there are such, so any later writer finds one
 * that is not ordered before it. */
CS_INLINE ulong cs_joined(const cs_clock *clock, cs_access a, ulong old, ulong fresh)
{
    cs_layout layout = clock->layouts[a.memory];
    cs_party first = cs_first_party(layout, old);
    bool is_over = cs_is_before(clock, a, first) || cs_has_finished(clock, a, first, a.plane);
    if (is_over && old & CS_RECORD_SHARED) {
        cs_party second = cs_second_party(layout, old, a.plane);
        is_over = cs_is_before(clock, a, second) || cs_has_finished(clock, a, second, a.plane);
    }
    if (is_over) /* A repeat keeps the first site. */
        return (old ^ fresh) >> layout.time_shift ? fresh : old;
    if (old & CS_RECORD_FAR)
        return old;
    if (old & CS_RECORD_SHARED && first.in_group &&
        (cs_in_one_sub_group(layout, first.who, a.who) ||
         !cs_in_one_sub_group(layout, first.who, cs_second_party(layout, old, a.plane).who)))
        return old;
    long distance = a.who - first.who;
    uint shift = CS_PAYLOAD_SHIFT + CS_SITE_BITS, spare = 64 - layout.time_shift + shift;
    if ((long)((ulong)distance << spare) >> spare != distance)
        distance = 0;
    ulong payload = ((ulong)distance << shift | (ulong)a.site << CS_PAYLOAD_SHIFT) & cs_payload_mask(layout);
    return (old & ~(cs_payload_mask(layout) | CS_AT_ONE_TIME)) | payload | CS_RECORD_SHARED |
           (first.in_group ? 0 : CS_RECORD_FAR) | (first.time == clock->now ? CS_AT_ONE_TIME : 0);
}

/* The same for a plain write. Two that store one value are no race, unless one work-item has also
 * stored another there. */
CS_INLINE ulong cs_overwritten(const cs_clock *clock, cs_access a, ulong old, ulong fresh, bool *races)
{
    cs_layout layout = clock->layouts[a.memory];
    cs_party first = cs_first_party(layout, old);
    bool differs = (old ^ fresh) & cs_payload_mask(layout);
    bool is_same = !differs && !(old & CS_RECORD_REWRITTEN) && !CS_UNIFORM_WRITES;
    ulong sharing = old & (CS_RECORD_SHARED | CS_RECORD_FAR);
    if (!cs_is_before(clock, a, first)) {
        *races = !is_same;
        ulong flags = sharing | CS_RECORD_SHARED | (first.in_group ? 0 : CS_RECORD_FAR);
        return is_same && flags == sharing ? old : fresh | flags;
    }
    if (sharing && cs_is_before(clock, a, cs_second_party(layout, old, CS_PLANE_WRITE)))
        sharing = 0;
    /* A record that is REWRITTEN and SHARED has been reported. */
    *races = sharing && differs && !(old & CS_RECORD_REWRITTEN);
    if ((old ^ fresh) >> layout.time_shift)
        return fresh | sharing;
    return differs ? fresh | sharing | CS_RECORD_REWRITTEN : old;
}

CS_INLINE ulong cs_bloom_bit(cs_access a)
{
    return 1ul << (cs_mix(a.offset ^ (ulong)a.object << 40) >> 58);
}

/* Whether a read gets what the work-item has just written. Whoever else writes there either races
 * with that write, or stores the same value. */
CS_INLINE bool cs_reads_own_write(const cs_clock *clock, cs_access a, ulong write)
{
    cs_layout layout = clock->layouts[a.memory];
    if (write < layout.base)
        return false;
    return !((write ^ cs_record_of(clock, a)) >> layout.time_shift) ||
           (write & CS_RECORD_SHARED && clock->written & cs_bloom_bit(a));
}

CS_INLINE bool cs_conflict(uint plane, uint other)
{
    return (plane | other) & CS_ACTION_WRITES && !(plane & other & CS_ACTION_ATOMIC);
}

/* `planes` has a bit for each plane that the cell has. */
#define cs_plane(cell, planes, plane) ((cell) + popcount((planes) & ((1u << (plane)) - 1)))

/* Defines the check of one access, for cells in one address space. */
#define CS_DEFINE_WATCH(name, space)                                                             \
    CS_WATCH void name(cs_clock *clock, volatile space ulong *cell, uint planes, cs_access a)    \
    {                                                                                            \
        ulong base = clock->layouts[a.memory].base, fresh = cs_record_of(clock, a);              \
        bool has_writes = planes >> CS_PLANE_WRITE & 1;                                          \
        if (a.plane == CS_PLANE_READ && has_writes &&                                            \
            cs_reads_own_write(clock, a, *cs_plane(cell, planes, CS_PLANE_WRITE)))               \
            return;                                                                              \
        if (a.plane == CS_PLANE_WRITE)                                                           \
            clock->written |= cs_bloom_bit(a);                                                   \
        volatile space ulong *own = cs_plane(cell, planes, a.plane);                             \
        bool races = false;                                                                      \
        ulong old = *own;                                                                        \
        for (;;) {                                                                               \
            ulong next = old < base ? fresh                                                      \
                       : a.plane == CS_PLANE_WRITE ? cs_overwritten(clock, a, old, fresh, &races) \
                                                   : cs_joined(clock, a, old, fresh);            \
            ulong found = next == old ? old : atom_cmpxchg(own, old, next);                      \
            if (found == old || races)                                                           \
                break;                                                                           \
            old = found;                                                                         \
        }                                                                                        \
        for (uint plane = 0; plane <= CS_PLANE_SEED_READ; plane++) {                             \
            if (!(planes >> plane & 1) || !cs_conflict(a.plane, plane))                          \
                continue;                                                                        \
            ulong other = plane != a.plane ? *cs_plane(cell, planes, plane) : races ? old : 0;   \
            if (other >= base)                                                                   \
                cs_judge(clock, a, other, plane);                                                \
        }                                                                                        \
    }

CS_DEFINE_WATCH(cs_watch_global, __global)
CS_DEFINE_WATCH(cs_watch_local, CS_CELLS)

/* For the idiom of the last group to arrive: see runtime/checks/idioms.c. */
#define cs_arrival(group, address)                                                               \
    ((volatile CS_SHADOWS ulong *)((group) + 1) + 2 * ((address) / 4 % CS_ROOM_ARRIVALS))
