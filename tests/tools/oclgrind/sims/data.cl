// Kernels for the grammar and the dumps. Most leave their arguments as they were read.
typedef struct { char tag; int count; float weight; } Record;

kernel void keep(global int *a) {}

kernel void types(global char *c, global uchar *uc, global short *s, global ushort *us,
                  global int *i, global uint *ui, global long *l, global ulong *ul,
                  global float *f, global double *d) {}

kernel void shapes(global float4 *vectors, global void *raw, constant short *table,
                   global int *absent, local float *scratch, float3 scale, Record record,
                   global float *out) {
    size_t i = get_global_id(0) + 2 * get_global_id(1) + 4 * get_global_id(2);
    scratch[get_local_id(0)] = table[i % 2];
    out[i] = vectors[i / 4].y * scale.z + scratch[get_local_id(0)] + record.count * record.weight
           + (absent ? 100 : record.tag);
}

kernel void reals(global float *f, global double *d) {
    size_t i = get_global_id(0);
    f[i] /= f[i + 4];
    d[i] /= d[i + 4];
}

kernel void divide(global int *a, int by) {
    a[get_global_id(0)] /= by;
}

kernel void groups(global int *out) {
    out[get_global_id(0)] = 10 * get_group_id(0) + get_local_size(0);
}
