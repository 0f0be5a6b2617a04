// A group for each row of halves. It uses sub-groups where the device has them.

#define TEAM 128

static float combine(float value, bool is_sum, __local float *parts)
{
#ifdef cl_khr_subgroups
    value = is_sum ? sub_group_reduce_add(value) : sub_group_reduce_max(value);
    if (get_sub_group_local_id() == 0)
        parts[get_sub_group_id()] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = parts[0];
    for (uint k = 1; k < get_num_sub_groups(); k++)
        value = is_sum ? value + parts[k] : fmax(value, parts[k]);
#else
    int l = get_local_id(0);
    parts[l] = value;
    for (int gap = TEAM / 2; gap > 0; gap /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < gap)
            parts[l] = is_sum ? parts[l] + parts[l + gap] : fmax(parts[l], parts[l + gap]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    value = parts[0];
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

__kernel void softmax_rows(__global half *out, __global const half *in, int columns)
{
    __local float parts[TEAM];
    size_t row = get_group_id(0) * columns;
    float top = -INFINITY, sum = 0;
    for (int c = get_local_id(0); c < columns; c += TEAM)
        top = fmax(top, vload_half(row + c, in));
    top = combine(top, false, parts);
    for (int c = get_local_id(0); c < columns; c += TEAM)
        sum += exp(vload_half(row + c, in) - top);
    sum = combine(sum, true, parts);
    for (int c = get_local_id(0); c < columns; c += TEAM)
        vstore_half(exp(vload_half(row + c, in) - top) / sum, row + c, out);
}
