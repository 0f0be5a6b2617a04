/* The checks `values` and `numerics`, as in runtime/checks/values.c.
 *
 * A work-item keeps its latest birth under each label in private memory. If a tainted value can
 * reach another work-item, the group also keeps the first birth under each label. */
typedef struct {
    ulong head; /* lane:4 item:10 site:20, and 1 at the bottom; 0 if there has been no birth. */
    ulong operands[3];
} cs_birth;

/* The labels of NaNs count up from 1, and those of undefined results from 128. */
#define cs_birth_index(label) ((label) < 128 ? (label) : CS_NAN_LABELS + (label) - 128)

/* `shared` is null if the group keeps no births. `place` is the pair of the site and the index. */
CS_COLD void cs_born(cs_birth *own, volatile CS_SHADOWS ulong *shared, ulong place, uint lane,
                     ulong first, ulong second, ulong third)
{
    ulong head = 1 | (ulong)(uint)place << 1 | (ulong)cs_item() << 21 | (ulong)lane << 31;
    uint index = place >> 32;
    own[index] = (cs_birth){head, {first, second, third}};
    if (CS_SHARES_BIRTHS && !shared[4 * index] && !atom_cmpxchg(shared + 4 * index, 0ul, head))
        for (int n = 0; n < 3; n++)
            shared[4 * index + 1 + n] = own[index].operands[n];
}

CS_INLINE uint cs_greatest_label(ulong taint)
{
    uint label = 0;
    for (; taint; taint >>= 8)
        label = max(label, (uint)taint & 255);
    return label;
}

CS_COLD void cs_taint_used(cs_slot slot, const cs_birth *own, volatile CS_SHADOWS ulong *shared,
                           uint site, ulong taint)
{
    uint index = cs_birth_index(cs_greatest_label(taint));
    if (index >= CS_LABELS)
        return;
    cs_birth birth = own[index];
    if (CS_SHARES_BIRTHS && !birth.head) {
        shared += 4 * index;
        birth.head = shared[0];
        for (int n = 0; n < 3; n++)
            birth.operands[n] = shared[n + 1];
    }
    if (birth.head)
        cs_record(slot, cs_key(CS_KIND_TAINT, birth.head >> 1 & 0xFFFFF, site, 0),
                  cs_pair(birth.head >> 21 & 1023, cs_item()), cs_group_number(), 0,
                  birth.operands[0], birth.operands[1], birth.operands[2], birth.head >> 31);
}
