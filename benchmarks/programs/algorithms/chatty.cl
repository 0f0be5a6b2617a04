// A tiny step, whose result the host needs before it can ask for the next.

__kernel void stir(__global uint *state, __global uint *total, uint salt)
{
    int i = get_global_id(0);
    state[i] = state[i] * 1664525u + salt;
    atomic_add(total, state[i] >> 24);
}
