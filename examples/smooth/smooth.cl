// Averages each sample with its two neighbours. It has two bugs, and on most devices it runs
// without complaint.

float sample_at(__global const float *signal, int count, int i) {
    return signal[clamp(i, 0, count)];
}

__kernel void smooth(__global const float *signal, __global float *smoothed, int count) {
    __local float tile[66];
    int i = get_global_id(0);
    int slot = get_local_id(0) + 1;

    if (slot == 1) tile[0] = sample_at(signal, count, i - 1);
    if (slot == 64) tile[65] = sample_at(signal, count, i + 1);
    tile[slot] = signal[i];
    barrier(CLK_GLOBAL_MEM_FENCE);

    smoothed[i] = (tile[slot - 1] + tile[slot] + tile[slot + 1]) / 3;
}
