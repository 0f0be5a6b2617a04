// A matrix product. A group computes a tile of the result, and a work-item a block of that tile,
// which it keeps in registers.

#define TILE 64
#define DEPTH 16
#define BLOCK 4
#define SIDE (TILE / BLOCK)

__kernel void multiply(__global float *c, __global const float *a, __global const float *b, int n)
{
    __local float left[DEPTH][TILE], right[DEPTH][TILE];
    int lx = get_local_id(0), ly = get_local_id(1);
    int column = get_group_id(0) * TILE, row = get_group_id(1) * TILE;
    float sum[BLOCK][BLOCK];
    for (int i = 0; i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++)
            sum[i][j] = 0;
    for (int start = 0; start < n; start += DEPTH) {
        for (int i = 0; i < BLOCK; i++) {
            left[lx][ly + i * SIDE] = a[(row + ly + i * SIDE) * n + start + lx];
            right[ly][lx + i * SIDE] = b[(start + ly) * n + column + lx + i * SIDE];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++) {
            float across[BLOCK];
            for (int j = 0; j < BLOCK; j++)
                across[j] = right[k][lx + j * SIDE];
            for (int i = 0; i < BLOCK; i++)
                for (int j = 0; j < BLOCK; j++)
                    sum[i][j] += left[k][ly + i * SIDE] * across[j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++)
            c[(row + ly + i * SIDE) * n + column + lx + j * SIDE] = sum[i][j];
}
