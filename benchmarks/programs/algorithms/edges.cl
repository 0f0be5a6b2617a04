// Grey, then Sobel, on regions of byte images that have a pitch and an offset.

__kernel void to_grey(__global const uchar *src, int src_pitch, int src_offset,
                      __global uchar *dst, int dst_pitch, int dst_offset, int rows, int columns)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x < columns && y < rows) {
        __global const uchar *pixel = src + mad24(y, src_pitch, mad24(x, 3, src_offset));
        dst[mad24(y, dst_pitch, x + dst_offset)] =
            (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2] + 128) >> 8;
    }
}

__kernel void sobel(__global const uchar *src, int src_pitch, int src_offset,
                    __global uchar *dst, int dst_pitch, int dst_offset, int rows, int columns)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= columns || y >= rows)
        return;
    int across = 0, down = 0;
    for (int dy = -1; dy <= 1; dy++) {
        int row = mad24(clamp(y + dy, 0, rows - 1), src_pitch, src_offset);
        for (int dx = -1; dx <= 1; dx++) {
            int value = src[row + clamp(x + dx, 0, columns - 1)];
            across += value * dx * (2 - dy * dy);
            down += value * dy * (2 - dx * dx);
        }
    }
    dst[mad24(y, dst_pitch, x + dst_offset)] = convert_uchar_sat((abs(across) + abs(down)) / 4);
}
