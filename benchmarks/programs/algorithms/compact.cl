// Stream compaction: flag the values to keep, count the flags of each run, and move the values.

#define RUN 64

__kernel void flag_peaks(__global uchar *keep, __global const float *values, int n)
{
    int i = get_global_id(0);
    if (i < n)
        keep[i] = i > 0 && i < n - 1 && values[i] > values[i - 1] && values[i] > values[i + 1];
}

__kernel void count_flags(__global int *counts, __global const uchar *keep, int n)
{
    int run = get_global_id(0), count = 0;
    for (int i = run * RUN; i < min(n, (run + 1) * RUN); i++)
        count += keep[i];
    counts[run] = count;
}

__kernel void move_flagged(__global float *out, __global uchar *keep, __global const float *values,
                           __global const int *starts, int n)
{
    int run = get_global_id(0), next = starts[run];
    for (int i = run * RUN; i < min(n, (run + 1) * RUN); i++)
        if (keep[i]) {
            out[next++] = values[i];
            keep[i] = 0;
        }
}
