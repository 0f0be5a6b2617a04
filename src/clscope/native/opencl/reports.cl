/* Records events in the launch's slot: see opencl_layout.py. Those with the same kind, sites and
 * object share a tally, so a fault that repeats costs only a count. A work-item also leaves a sample
 * with the details if it ranks lower than all before it. */
typedef volatile __global cs_header *cs_slot;
typedef __global uchar *cs_bytes;

#define cs_site_number(site) ((uint)(site) & ((1u << CS_SITE_BITS_OWN) - 1))
#define cs_part(slot, type, start) ((volatile __global type *)((volatile __global uchar *)(slot) + (start)))
#define cs_pair(low, high) ((ulong)(uint)(low) | (ulong)(high) << 32)

CS_INLINE ulong cs_key(uint kind, uint site, uint other_site, uint object)
{
    return kind | (ulong)site << CS_KEY_SITE | (ulong)other_site << CS_KEY_OTHER_SITE |
           (ulong)object << CS_KEY_OBJECT;
}

/* The key's tally in a hash table with linear probing, or null if the table is full. */
CS_INLINE volatile __global cs_tally *cs_tally_for(cs_slot slot, ulong key)
{
    volatile __global cs_tally *tallies = cs_part(slot, cs_tally, CS_TALLIES_AT);
    uint first = cs_mix(key) >> 32;
    for (uint n = 0; n < CS_ROOM_TALLIES; n++) {
        volatile __global cs_tally *tally = tallies + (first + n) % CS_ROOM_TALLIES;
        ulong known = tally->key;
        if (!known) {
            if (slot->tallies >= CS_ROOM_TALLIES / 2)
                break;
            known = atom_cmpxchg(&tally->key, 0ul, key);
            if (!known)
                atomic_inc(&slot->tallies);
        }
        if (!known || known == key)
            return tally;
    }
    slot->lost = 1;
    return 0;
}

/* `items` is the pair of `item` and `other_item`, and `seen` that of `relations` and
 * `item_distances`. `a` to `d` are the bytes of the event's values. */
CS_COLD void cs_record(cs_slot slot, ulong key, ulong items, ulong other_group, ulong seen, ulong a,
                       ulong b, ulong c, ulong d)
{
    volatile __global cs_tally *tally = cs_tally_for(slot, key);
    if (!tally)
        return;
    atom_inc(&tally->count);
    if (seen & ~cs_pair(tally->relations, tally->item_distances)) {
        atomic_or(&tally->relations, (uint)seen);
        atomic_or(&tally->item_distances, (uint)(seen >> 32));
    }
    ulong rank = cs_linear_id() | (ulong)(items >> 32 == CS_UNKNOWN_ITEM) << 63, best = tally->best;
    for (;;) {
        if (~rank <= best)
            return;
        ulong found = atom_cmpxchg(&tally->best, best, ~rank);
        if (found == best)
            break;
        best = found;
    }
    /* Room is kept for the first sample of every tally. */
    if (best && slot->samples >= CS_ROOM_SAMPLES / 2)
        return;
    uint number = atomic_inc(&slot->samples);
    if (number >= CS_ROOM_SAMPLES)
        return;
    volatile __global ulong *sample = cs_part(slot, ulong, CS_SAMPLES_AT + number * sizeof(cs_sample));
    sample[1] = rank;
    sample[2] = cs_group_number();
    sample[3] = other_group;
    sample[4] = items;
    sample[5] = a;
    sample[6] = b;
    sample[7] = c;
    sample[8] = d;
    cs_device_fence();
    sample[0] = key;
}

/* For an event that has no other party. */
CS_COLD void cs_report(cs_slot slot, ulong key, ulong a, ulong b, ulong c)
{
    cs_record(slot, key, cs_item(), cs_group_number(), 0, a, b, c, 0);
}

/* `faults` has the own bit of each site that has failed in the work-item: see
 * compiler/analysis/causes.py. */
#define cs_follows_fault(site) (cs_faults & (uint)((site) >> CS_SITE_BITS_CAUSES))
#define cs_mark_faulted(site) (cs_faults |= 1u << ((site) >> CS_SITE_BITS_OWN & 31))

#define cs_fault(kind, site, object, a, b, c)                                              \
    do {                                                                                   \
        if (!cs_follows_fault(site))                                                       \
            cs_report(cs, cs_key(kind, cs_site_number(site), 0, object), a, b, c);         \
    } while (0)

CS_INLINE bool cs_fits(ulong offset, ulong size, ulong room)
{
    return offset < room && size <= room - offset;
}

/* A work-item looks at the flag that stops a launch only now and then, since that is slow. */
#define cs_should_stop() (!(++cs_iterations & 1023) && cs->stop)

/* Ranks the objects for an address, as `cs_find_object` does on the CPU. */
CS_INLINE void cs_prefer(ulong *least, ulong *best, ulong address, ulong base, ulong size, ulong object)
{
    ulong distance = address < base ? 2 + base - address
                   : address - base < size ? 0 : 1 + address - base - size;
    if (base && distance < *least) {
        *least = distance;
        *best = object;
    }
}

/* Reserves a record for a call of printf. Returns where its arguments go, or null. */
CS_COLD __global uchar *cs_print(cs_slot slot, __global uchar *printed, uint site, uint size,
                                 uint barriers)
{
    uint whole = sizeof(cs_printed) + size, start = slot->printed_size;
    for (;;) {
        if (whole > CS_ROOM_PRINTED - start) {
            atomic_inc(&slot->printed_lost);
            return 0;
        }
        uint found = atomic_cmpxchg(&slot->printed_size, start, start + whole);
        if (found == start)
            break;
        start = found;
    }
    __global cs_printed *head = (__global cs_printed *)(printed + start);
    /* The text is sorted by this. */
    head->group = cs_group_number() << 32 | min(barriers, 0x3FFFFFu) << 10 | cs_item();
    head->site = site;
    head->size = size;
    return (__global uchar *)(head + 1);
}
