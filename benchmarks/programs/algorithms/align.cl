// Needleman-Wunsch. A launch fills one anti-diagonal of tiles, a group each.

#define SIDE 16

__kernel void align_tiles(__global int *score, __global const uchar *a, __global const uchar *b,
                          __constant int *likeness, int width, int diagonal, int first, int gap)
{
    __local int tile[SIDE + 1][SIDE + 1];
    int l = get_local_id(0), column = first + get_group_id(0);
    int top = (diagonal - column) * SIDE, left = column * SIDE;
    __global int *corner = score + top * width + left;
    if (l == 0)
        tile[0][0] = corner[0];
    tile[0][l + 1] = corner[l + 1];
    tile[l + 1][0] = corner[(l + 1) * width];
    for (int wave = 0; wave < 2 * SIDE - 1; wave++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int y = wave - l;
        if (y >= 0 && y < SIDE) {
            int paired = tile[y][l] + likeness[4 * a[top + y] + b[left + l]];
            tile[y + 1][l + 1] = max(paired, max(tile[y][l + 1], tile[y + 1][l]) - gap);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = 1; y <= SIDE; y++)
        corner[y * width + l + 1] = tile[y][l + 1];
}
