// Each work-group adds up its part of `values`. The local size must be a power of two.
__kernel void sum(__global const int *values, __global int *sums, __local int *scratch)
{
    int i = get_local_id(0);
    scratch[i] = values[get_global_id(0)];
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step)
            scratch[i] += scratch[i + step];
    }
    if (i == 0)
        sums[get_group_id(0)] = scratch[0];
}
