typedef struct { char tag; float value; float3 way; } Record;

kernel void records(global Record *out, global const float *in) {
    Record made;
    made.tag = 1;
    made.value = exp(in[get_global_id(0)]) * 3 - 1;
    made.way = (float3)(made.value, 0, sqrt(-0.0f));
    out[get_global_id(0)] = made;
}

kernel void disguised(global uchar *out, global const float *in) {
    ((global float *)out)[get_global_id(0)] = tan(in[get_global_id(0)]);
}

kernel void half_written(global int *out, local int *shared, int2 by) {
    shared[get_local_id(0)] = by.y;
    if (get_global_id(0) % 2)
        out[get_global_id(0)] = shared[get_local_id(0)];
}

kernel void shaded(write_only image2d_t out, read_only image2d_t in, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, sampler, convert_float2(at) + 0.3f) * 0.7f);
}

kernel void overlapping(global int *to, global const int *from) {
    to[get_global_id(0)] = from[get_global_id(0)] + 1;
}

#ifndef POCL_DEVICE_ADDRESS_BITS
#define PLANTED 0
#else
#define PLANTED 1
#endif

void put(global Record *records, int at, float value) {
    records[at].way.y = value; // planted
}

kernel void planted(global Record *out, float error) {
    int i = get_global_id(0);
    put(out, 4095 - i, i + 100.0f + (i == 70) * PLANTED * error);
}

kernel void planted_pixel(write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, (float4)(0, 0, PLANTED && at.x == 3 && at.y == 2, 1)); // pixel
}

kernel void racing(global int *out) {
    out[(get_global_id(0) + 1) % 4096] = out[get_global_id(0)] + 1 + PLANTED; // race
}

kernel void wild(global int *out) {
    out[get_global_id(0) << 32] = 1; // wild
}

kernel void queueing(global int *out, global int *next) {
    out[atomic_inc(next)] = PLANTED ? 4095 - get_global_id(0) : get_global_id(0);
}

kernel void chaotic(global int *out, global const float *in) {
    float x = tan(in[get_global_id(0)]) / 2;
    for (int n = 0; n < 60; n++)
        x = 3.9f * x * (1 - x);
    out[get_global_id(0)] = x > 0.5f;
}
