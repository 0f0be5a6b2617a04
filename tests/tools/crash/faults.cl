#include "store.h"

__kernel void fine(__global const float *in, __global float *out)
{
    out[get_global_id(0)] = in[0];
}

__kernel void calls(__global const float *in, __global float *out)
{
    __local float tile[64];
    int id = get_global_id(0);
    tile[id % 64] = in[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    store(out, id == 3 ? 1L << 37 : id, tile[63 - id % 64]);
}

__kernel void hoards(__global const float *in, __global float *out)
{
    volatile float hoard[1 << 22];
    for (int i = 0; i < 1 << 22; i += 1 << 18)
        hoard[i] = i;
    out[get_global_id(0)] = hoard[(int)in[0]];
}

__kernel void divides(__global const float *in, __global float *out)
{
    out[get_global_id(0)] = 7 / (int)in[0];
}

/* It crashes only on PoCL, as a miscompiled kernel would. */
__kernel void unlucky(__global const float *in, __global float *out)
{
#ifdef POCL_DEVICE_ADDRESS_BITS
    in += 1L << 36;
#endif
    out[get_global_id(0)] = in[0];
}
