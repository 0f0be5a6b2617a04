// A bitonic sort in place. Each work-item orders one pair of keys in each step.

#define TEAM 256

// The lower index of the pair with this number, among pairs that are `stride` apart.
static uint lower_of(uint pair, uint stride)
{
    return 2 * pair - (pair & (stride - 1));
}

__kernel void merge_global(__global uint *keys, uint size, uint stride)
{
    uint low = lower_of(get_global_id(0), stride), high = low + stride;
    uint a = keys[low], b = keys[high];
    if ((a > b) == ((low & size) == 0)) {
        keys[low] = b;
        keys[high] = a;
    }
}

// All steps of the runs of `first` to `last` keys whose strides fit in a group.
__kernel void merge_local(__global uint *keys, uint first, uint last)
{
    __local uint tile[2 * TEAM];
    uint l = get_local_id(0), start = 2 * TEAM * get_group_id(0);
    tile[l] = keys[start + l];
    tile[l + TEAM] = keys[start + l + TEAM];
    for (uint size = first; size <= last; size *= 2)
        for (uint stride = min(size / 2, (uint)TEAM); stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint low = lower_of(l, stride);
            uint a = tile[low], b = tile[low + stride];
            if ((a > b) == (((start + low) & size) == 0)) {
                tile[low] = b;
                tile[low + stride] = a;
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    keys[start + l] = tile[l];
    keys[start + l + TEAM] = tile[l + TEAM];
}
