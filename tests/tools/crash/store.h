__attribute__((noinline)) void store(__global float *to, long at, float value)
{
    to[at] = value;
}
