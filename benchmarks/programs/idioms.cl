// One kernel for each way of writing that proofs or vectors find hard. Groups have 64 work-items.

#define TEAM 64
#define WAIT() barrier(CLK_LOCAL_MEM_FENCE)
#define KERNEL(name) __kernel void name(__global int *out, __global int *work, __global const int *in, int n)

static int group_sum(__local int *parts, int value)
{
    int l = get_local_id(0);
    parts[l] = value;
    WAIT();
    for (int gap = TEAM / 2; gap > 0; gap /= 2) {
        if (l < gap)
            parts[l] += parts[l + gap];
        WAIT();
    }
    value = parts[0];
    WAIT();
    return value;
}

KERNEL(early_return)
{
    __local int parts[TEAM];
    int i = get_global_id(0);
    if (i >= n)
        return;
    out[i] = group_sum(parts, in[i]);
}

KERNEL(until_settled)
{
    __local int parts[TEAM];
    int i = get_global_id(0), value = in[i] % 8;
    while (group_sum(parts, value) > TEAM)
        value /= 2;
    out[i] = value;
}

#if defined(__opencl_c_work_group_collective_functions)
KERNEL(collective)
{
    out[get_global_id(0)] = work_group_reduce_add(in[get_global_id(0)]);
}
#endif

KERNEL(last_group)
{
    __local int parts[TEAM], is_last;
    int l = get_local_id(0), groups = get_num_groups(0), sum = group_sum(parts, in[get_global_id(0)] & 1);
    if (l == 0) {
        work[1 + get_group_id(0)] = sum;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        is_last = atomic_inc(work) == groups - 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (is_last) {
        sum = 0;
        for (int k = l; k < groups; k += TEAM)
            sum += work[1 + k];
        out[l] = group_sum(parts, sum);
    }
}

KERNEL(atomic_maximum)
{
    int i = get_global_id(0);
    atomic_max(work + in[i] % 4096, in[i]);
}

KERNEL(exchange_loop)
{
    volatile __global int *sum = work + in[get_global_id(0)] % 65536;
    int old;
    do
        old = *sum;
    while (atomic_cmpxchg(sum, old, old + 1) != old);
}

KERNEL(append)
{
    int i = get_global_id(0);
    for (int bit = 0; bit < 4; bit++)
        if (in[i] % 64 == bit) {
            int place = atomic_inc(work);
            if (place < n)
                out[place] = 1;
        }
}

KERNEL(either_buffer)
{
    __global int *to = n & 1 ? work : out, *from = n & 1 ? out : work;
    int i = get_global_id(0);
    to[i] = from[i] + from[i ^ 1] + in[i];
}

KERNEL(swapped_arrays)
{
    __local int first[TEAM], second[TEAM];
    __local int *from = first, *to = second;
    int l = get_local_id(0);
    from[l] = in[get_global_id(0)];
    WAIT();
    for (int gap = 1; gap < TEAM; gap *= 2) {
        to[l] = from[l] + (l >= gap ? from[l - gap] : 0);
        WAIT();
        __local int *spare = from;
        from = to, to = spare;
    }
    out[get_global_id(0)] = from[l];
}

KERNEL(global_barriers)
{
    int i = get_global_id(0), l = get_local_id(0);
    out[i] = in[i];
    for (int gap = TEAM / 2; gap > 0; gap /= 2) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (l < gap)
            out[i] += out[i + gap];
    }
}

KERNEL(equal_stores)
{
    int key = in[get_global_id(0)] % 65536;
    work[key] = 3 * key;
}

KERNEL(async_copy)
{
    __local int tile[TEAM];
    event_t copied = async_work_group_copy(tile, in + get_group_id(0) * TEAM, TEAM, 0);
    wait_group_events(1, &copied);
    out[get_global_id(0)] = tile[TEAM - 1 - get_local_id(0)];
}

KERNEL(trial_division)
{
    int i = get_global_id(0), number = in[i] % 65536 | 1, divisor = 3;
    while (divisor * divisor <= number && number % divisor)
        divisor += 2;
    out[i] = divisor * divisor > number;
}
