// Several time steps in a local tile, whose halo shrinks by a cell in each.

#define PATCH 16

__kernel void heat_steps(__global float *out, __global const float *in,
                         __global const float *power, int n, int steps, float rate)
{
    __local float now[PATCH][PATCH];
    int lx = get_local_id(0), ly = get_local_id(1), inner = PATCH - 2 * steps;
    int x = get_group_id(0) * inner - steps + lx, y = get_group_id(1) * inner - steps + ly;
    bool on_chip = x >= 0 && x < n && y >= 0 && y < n, valid = on_chip;
    float t = on_chip ? in[y * n + x] : 0, gain = on_chip ? power[y * n + x] : 0;
    for (int step = 1; step <= steps; step++) {
        now[ly][lx] = t;
        barrier(CLK_LOCAL_MEM_FENCE);
        valid = on_chip && min(lx, ly) >= step && max(lx, ly) < PATCH - step;
        if (valid)
            t += gain + rate * (now[ly][lx - 1] + now[ly][lx + 1] + now[ly - 1][lx]
                                + now[ly + 1][lx] - 4 * t);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (valid)
        out[y * n + x] = t;
}
