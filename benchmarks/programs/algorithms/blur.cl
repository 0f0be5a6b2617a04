// One direction of a separable blur. The sampler decides what lies beyond the edges.

__kernel void blur(__write_only image2d_t out, __read_only image2d_t in, sampler_t sampler,
                   __constant float *weights, int radius, int dx, int dy)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float sum = 0;
    for (int k = -radius; k <= radius; k++)
        sum += weights[k + radius] * read_imagef(in, sampler, at + k * (int2)(dx, dy)).x;
    write_imagef(out, at, (float4)(sum, 0, 0, 1));
}
