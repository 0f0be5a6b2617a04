/* Origins of uninitialized values, as in runtime/checks/uninitialized.c. The notes are a
 * direct-mapped cache in global memory. Each holds an origin, and that origin mixed with its key, so
 * a note that two work-items have each written half of fits no key. */
typedef struct {
    volatile __global ulong *notes;
    ulong launch;
} cs_origins;

#define CS_NO_OFFSET ((1ul << CS_ORIGIN_BITS_VARIABLE) - 1)

CS_INLINE ulong cs_origin_key(ulong launch, ulong origin)
{
    bool is_private = origin >> CS_ORIGIN_BITS_VARIABLE >= CS_FIRST_PRIVATE;
    ulong owner = cs_group_number() << 11 | (is_private ? cs_item() + 1 : 0);
    ulong key = cs_mix(cs_mix(launch << 44 ^ owner) >> 7 ^ (origin & ~3ul));
    return cs_mix(key ^ key >> 32);
}

CS_INLINE volatile __global ulong *cs_note_for(cs_origins origins, ulong key)
{
    return origins.notes + 2 * ((key >> 32) % CS_ROOM_ORIGINS);
}

/* Where the value at `origin` was copied from, if a note says; otherwise `origin`. */
CS_INLINE ulong cs_first_origin(cs_origins origins, ulong origin)
{
    if (!origins.notes || (origin & CS_NO_OFFSET) == CS_NO_OFFSET)
        return origin;
    ulong key = cs_origin_key(origins.launch, origin);
    volatile __global ulong *note = cs_note_for(origins, key);
    ulong noted = note[0];
    return (noted ^ note[1]) == key ? noted : origin;
}

CS_COLD void cs_uninitialized_use(cs_slot slot, cs_origins origins, uint site, ulong origin)
{
    origin = cs_first_origin(origins, origin);
    ulong offset = origin & CS_NO_OFFSET;
    cs_report(slot, cs_key(CS_KIND_UNINITIALIZED, site, 0, origin >> CS_ORIGIN_BITS_VARIABLE),
              offset == CS_NO_OFFSET ? ~0ul : offset, 0, 0);
}

CS_COLD void cs_uninitialized_store(cs_origins origins, ulong to, uint size, ulong origin)
{
    origin = cs_first_origin(origins, origin);
    for (uint at = 0; at < size; at += 4) {
        ulong key = cs_origin_key(origins.launch, to + at);
        volatile __global ulong *note = cs_note_for(origins, key);
        note[0] = origin;
        note[1] = origin ^ key;
    }
}

#define cs_use(site, origin)                                                       \
    do {                                                                           \
        if (!cs_diverged && !cs_follows_fault(site))                               \
            cs_uninitialized_use(cs, cs_notes, cs_site_number(site), origin);      \
        cs_mark_faulted(site);                                                     \
    } while (0)

/* The executor runs it after a launch, to learn whether a buffer still needs its shadow. */
__kernel void cs_find_gap(__global const uchar *shadow, ulong size, __global uint *slots, ulong answer)
{
    ulong all = ~0ul;
    for (ulong n = get_global_id(0); n < size / 8; n += get_global_size(0))
        all &= ((__global const m_ulong *)shadow)[n];
    if (get_global_id(0) < size % 8)
        all &= ~0xFFul | shadow[size - 1 - get_global_id(0)];
    if (~all && !slots[answer])
        slots[answer] = 1;
}
