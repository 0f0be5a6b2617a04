// Marks the pixels of a grey image that differ from the background. It does little but move bytes.

__kernel void threshold(__global uchar *mask, __global const uchar *frame,
                        __global const uchar *background, int width, int height, int least)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x < width && y < height) {
        int at = y * width + x;
        mask[at] = abs(frame[at] - background[at]) > least ? 255 : 0;
    }
}
