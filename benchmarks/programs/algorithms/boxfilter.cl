// A moving average along rows. Its sizes come in a struct in a buffer, not as arguments.

typedef struct {
    int width, height, taps;
} Sizes;

__kernel void average(__global float *out, __global const float *in, __constant Sizes *sizes)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= sizes->width || y >= sizes->height)
        return;
    int pitch = sizes->width + sizes->taps;
    float sum = 0;
    for (int k = 0; k < sizes->taps; k++)
        sum += in[y * pitch + x + k];
    out[y * sizes->width + x] = sum / sizes->taps;
}
