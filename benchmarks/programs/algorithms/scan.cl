// An exclusive prefix sum in place. Each group sweeps a tree up and down.

__kernel void scan_blocks(__global uint *data, __global uint *sums, __local uint *tree, int n)
{
    int l = get_local_id(0), size = get_local_size(0);
    int low = 2 * size * get_group_id(0) + l, high = low + size;
    tree[l] = low < n ? data[low] : 0;
    tree[l + size] = high < n ? data[high] : 0;
    for (int gap = 1; gap <= size; gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int right = 2 * gap * (l + 1) - 1;
        if (right < 2 * size)
            tree[right] += tree[right - gap];
    }
    if (l == 0) {
        sums[get_group_id(0)] = tree[2 * size - 1];
        tree[2 * size - 1] = 0;
    }
    for (int gap = size; gap > 0; gap /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int right = 2 * gap * (l + 1) - 1;
        if (right < 2 * size) {
            uint left = tree[right - gap];
            tree[right - gap] = tree[right];
            tree[right] += left;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (low < n)
        data[low] = tree[l];
    if (high < n)
        data[high] = tree[l + size];
}

__kernel void scan_spread(__global uint *data, __global const uint *sums, int block, int n)
{
    int i = get_global_id(0);
    if (i < n)
        data[i] += sums[i / block];
}
