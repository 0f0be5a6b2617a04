// Over-relax the cells of one colour of a chessboard, in place.

__kernel void relax(__global float *u, __global const float *source, int width, int colour,
                    float omega)
{
    int y = get_global_id(1) + 1;
    int x = 2 * get_global_id(0) + 1 + ((y + colour) & 1);
    int i = y * width + x;
    float mean = 0.25f * (u[i - 1] + u[i + 1] + u[i - width] + u[i + width] + source[i]);
    u[i] += omega * (mean - u[i]);
}
