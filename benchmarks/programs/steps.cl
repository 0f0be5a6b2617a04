// Algorithms that take many small steps, each a launch. steps.c and steps.py run them.

kernel void compare_and_swap(global int *keys, int run, int distance)
{
    int i = get_global_id(0);
    int low = 2 * i - (i & (distance - 1)), high = low + distance;
    int a = keys[low], b = keys[high];
    if ((a > b) == !(low & run)) {
        keys[low] = b;
        keys[high] = a;
    }
}

// One step of an LU factorisation: the column below the pivot, and then the rest.
kernel void scale_column(global float *a, int n, int k, float pivot)
{
    a[(k + 1 + get_global_id(0)) * n + k] /= pivot;
}

kernel void eliminate(global float *a, int n, int k)
{
    int column = k + 1 + get_global_id(0), row = k + 1 + get_global_id(1);
    a[row * n + column] -= a[row * n + k] * a[k * n + column];
}

kernel void smooth(global const int *in, global int *out, global int *changes, global int *source)
{
    int i = get_global_id(0), n = get_global_size(0);
    out[i] = i ? (in[i - 1] + 2 * in[i] + in[min(i + 1, n - 1)]) / 4 : *source;
    if (out[i] != in[i])
        atomic_inc(changes);
}
