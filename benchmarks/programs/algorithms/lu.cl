// LU factorisation in place, without pivoting. Step k reads row k and column k, and updates the
// rest of the same matrix.

__kernel void scale_column(__global float *a, int n, int k)
{
    int i = k + 1 + get_global_id(0);
    if (i < n)
        a[i * n + k] /= a[k * n + k];
}

__kernel void eliminate(__global float *a, int n, int k)
{
    int j = k + 1 + get_global_id(0), i = k + 1 + get_global_id(1);
    if (i < n && j < n)
        a[i * n + j] -= a[i * n + k] * a[k * n + j];
}
