// Move each element to the place that a permutation gives.

__kernel void permute(__global float *out, __global const float *in, __global const int *place,
                      int n)
{
    int i = get_global_id(0);
    if (i < n)
        out[place[i]] = in[i];
}
