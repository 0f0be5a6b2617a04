// The kernels of scripted_host.c. Each gets a buffer of 64 ints, and runs as one group of 64.

__kernel void clean(__global int *data) {
    data[get_global_id(0)] = 1;
}

__kernel void overrun(__global int *data) {
    int i = get_global_id(0);
    if (i >= 61) data[i + 3] = i;
}

__kernel void underrun(__global int *data) {
    int i = get_global_id(0);
    data[i] = i ? 0 : data[i - 1];
}

__kernel void race(__global int *data) {
    __local int shared;
    if (get_local_id(0) == 0) shared = 7;
    if (get_local_id(0) == 1) shared = 8;
}

__kernel void same_value(__global int *data) {
    data[0] = 5;
}

__kernel void accepted(__global int *data) {
    data[0] = get_global_id(0);  // clscope: ignore[data-race]
}

__kernel void forever(volatile __global int *data) {
    while (data[0] == 0) {}
}

#ifdef BROKEN
__kernel void broken(void) { undeclared = 1; }
#endif
