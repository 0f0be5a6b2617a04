// The assignment step of k-means. As usual, the launch is rounded up and the kernel tests its id.

__kernel void assign(__global int *nearest, __global const float *points,
                     __global const float *centres, int count, int clusters)
{
    int i = get_global_id(0);
    if (i >= count)
        return;
    float x = points[i], y = points[count + i], best = INFINITY;
    int found = 0;
    for (int c = 0; c < clusters; c++) {
        float dx = x - centres[c], dy = y - centres[clusters + c];
        float distance = dx * dx + dy * dy;
        if (distance < best) {
            best = distance;
            found = c;
        }
    }
    nearest[i] = found;
}
