// Three ways to transpose a square matrix.

__kernel void naive(__global float *out, __global const float *in, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = in[y * n + x];
}

#ifndef TILE
#define TILE 16
#endif

__kernel void tiled(__global float *out, __global const float *in, int n)
{
    __local float tile[TILE][TILE];
    int lx = get_local_id(0), ly = get_local_id(1);
    tile[ly][lx] = in[get_global_id(1) * n + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    int x = get_group_id(1) * TILE + lx, y = get_group_id(0) * TILE + ly;
    out[y * n + x] = tile[lx][ly];
}

__kernel void padded(__global float *out, __global const float *in, int n)
{
    __local float wide[TILE][TILE + 1];
    int lx = get_local_id(0), ly = get_local_id(1);
    wide[ly][lx] = in[get_global_id(1) * n + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    int x = get_group_id(1) * TILE + lx, y = get_group_id(0) * TILE + ly;
    out[y * n + x] = wide[lx][ly];
}
