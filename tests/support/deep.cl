float fetch(__global const float *in, long i)
{
    return in[i];
}

float pick(__global const float *in, int id)
{
    long at = id;
    if (id == 37)
        at = 1L << 36;
    return 2.0f * fetch(in, at);
}

__kernel void deep(__global const float *in, __global float *out)
{
    int id = get_global_id(0);
    out[id] = pick(in, id) + sqrt(in[id]);
}
