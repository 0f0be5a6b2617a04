#ifndef TILE
#define TILE 16
#endif

typedef struct { int count; float4 sum; } Total;

static float square(float x) { return x * x; }

static float energy(float x, float y)
{
    return square(x) + square(y);
}

__kernel void scale(__global const float *restrict in, __global float *out)
{
    int i = get_global_id(0);
    out[i] = energy(in[i], in[i] + 1);
}

__kernel void reverse(__global float *data, __local float *spare)
{
    __local float tile[TILE];
    int l = get_local_id(0);
    tile[l] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = exp(tile[TILE - 1 - l]);
}

__kernel void walk(__global const int *next, __global Total *totals, int steps)
{
    int at = get_global_id(0);
    for (int step = 0; step < steps; step++)
        at = next[at];
    totals[get_global_id(0)].count = at;
}
