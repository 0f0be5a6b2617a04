typedef struct { int tag; float weight; } Entry;
constant Entry entries[2] = {{1, 0.5f}, {-2, 1e10f}};
constant short steps[3] = {5, -6, 7};

kernel void look_up(global float *out, global uchar *odd) {
    size_t i = get_global_id(0);
    out[i] = entries[i].weight + steps[i];
    printf("step %d\n", steps[i]);
}
