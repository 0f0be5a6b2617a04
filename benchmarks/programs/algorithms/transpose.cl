// A transpose through a local tile, padded against bank conflicts. A work-item moves several rows.

#define TILE 32
#define ROWS 8

__kernel void transpose(__global float *out, __global const float *in, int width, int height)
{
    __local float tile[TILE][TILE + 1];
    int lx = get_local_id(0), ly = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    for (int y = ly; y < TILE; y += ROWS)
        if (left + lx < width && top + y < height)
            tile[y][lx] = in[(top + y) * width + left + lx];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = ly; y < TILE; y += ROWS)
        if (top + lx < height && left + y < width)
            out[(left + y) * height + top + lx] = tile[lx][y];
}
