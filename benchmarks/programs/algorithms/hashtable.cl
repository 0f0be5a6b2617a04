// A hash table with linear probing. A work-item claims a slot for its key, or finds the key there.

#define EMPTY 0

__kernel void insert(__global uint *slots, __global uint *counts, __global const uint *keys,
                     uint mask, int n)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    uint key = keys[i], hash = key * 2654435761u;
    for (uint slot = (hash ^ hash >> 15) & mask;; slot = (slot + 1) & mask) {
        uint found = atomic_cmpxchg(&slots[slot], EMPTY, key);
        if (found == EMPTY || found == key) {
            atomic_inc(&counts[slot]);
            return;
        }
    }
}
