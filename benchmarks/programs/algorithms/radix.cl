// Stable passes of a sort, four bits at a time. A work-item owns a run of keys.

#define DIGITS 16
#define LANES 64
#define RUN 32

static void count_run(__local uint *counts, __global const uint *run, int shift)
{
    int lane = get_local_id(0);
    for (int digit = 0; digit < DIGITS; digit++)
        counts[digit * LANES + lane] = 0;
    for (int k = 0; k < RUN; k++)
        counts[(run[k] >> shift) % DIGITS * LANES + lane]++;
    barrier(CLK_LOCAL_MEM_FENCE);
}

__kernel void radix_count(__global uint *totals, __global const uint *keys, int shift)
{
    __local uint counts[DIGITS * LANES];
    int digit = get_local_id(0);
    count_run(counts, keys + get_global_id(0) * RUN, shift);
    if (digit < DIGITS) {
        uint sum = 0;
        for (int lane = 0; lane < LANES; lane++)
            sum += counts[digit * LANES + lane];
        totals[digit * get_num_groups(0) + get_group_id(0)] = sum;
    }
}

// One group, with a work-item for each digit.
__kernel void radix_starts(__global uint *totals, int groups)
{
    __local uint of_digit[DIGITS];
    int digit = get_local_id(0);
    __global uint *row = totals + digit * groups;
    uint sum = 0, start = 0;
    for (int g = 0; g < groups; g++)
        sum += row[g];
    of_digit[digit] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int lower = 0; lower < digit; lower++)
        start += of_digit[lower];
    for (int g = 0; g < groups; g++) {
        uint count = row[g];
        row[g] = start;
        start += count;
    }
}

__kernel void radix_move(__global uint *out, __global const uint *keys,
                         __global const uint *starts, int shift)
{
    __local uint next[DIGITS * LANES];
    int lane = get_local_id(0);
    __global const uint *run = keys + get_global_id(0) * RUN;
    count_run(next, run, shift);
    if (lane < DIGITS) {
        uint start = starts[lane * get_num_groups(0) + get_group_id(0)];
        for (int other = 0; other < LANES; other++) {
            uint count = next[lane * LANES + other];
            next[lane * LANES + other] = start;
            start += count;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < RUN; k++)
        out[next[(run[k] >> shift) % DIGITS * LANES + lane]++] = run[k];
}
