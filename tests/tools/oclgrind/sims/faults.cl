// One kernel for each kind of report.
typedef struct { int cells[2]; int after; } Box;

kernel void bounds(global int *out, constant int *in, local int *scratch) {
    local int tile[2];
    int i = get_global_id(0);
    out[i + 2] = 7 | in[i + 1] >> 31;
    scratch[i + 1] = i;
    tile[i + 1] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i - 1] = tile[1];
}

kernel void builtins(global int *a, global int *absent) {
    atomic_add(a + 4, 1);
    vstore4((int4)1, 1, a);
    absent[1] = 2;
}

kernel void member(global Box *box, int index) {
    box->cells[index] = 5;
    box->cells[index + 2] = 6;
}

kernel void rights(global int *ro, global int *wo) {
    int i = get_global_id(0);
    ro[i] = wo[i];
}

kernel void misaligned(global int *a) {
    *(global int *)((global char *)a + 1) = 1;
    a[3] = *(global int *)((global char *)a + 6);
    atomic_inc((global int *)((global char *)a + 2));
}

kernel void increment(global int *a) {
    a[0]++;
}

kernel void neighbour(global int *a) {
    int i = get_global_id(0);
    if (i > 0)
        a[i] = a[i - 1] + 1;
}

kernel void local_race(global int *out, local int *scratch) {
    scratch[0] = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = scratch[0];
}

kernel void same_value(global int *a) {
    a[0] = 3;
}

kernel void plain_and_atomic(global int *a) {
    if (get_global_id(0) == 0)
        a[0] = 0;
    atomic_inc(a);
}

kernel void failed_exchange(global int *a) {
    if (get_global_id(0) == 0)
        a[1] = a[0];
    else
        atomic_cmpxchg(a, 100, 1);
}

kernel void barrier_skipped(global int *a) {
    if (get_local_id(0) < 2)
        barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(0)] = 1;
}

kernel void barriers_differ(global int *a) {
    int i = get_local_id(0);
    if (i == 0) {
        barrier(CLK_LOCAL_MEM_FENCE);
        a[0] = 2;
    } else {
        a[i] = 3;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

kernel void copies_differ(global int *a, local int *scratch) {
    event_t copy = async_work_group_strided_copy(scratch, a + get_local_id(0), 2, 2, 0);
    wait_group_events(1, &copy);
}

kernel void copy_skipped(global int *a, local int *scratch) {
    event_t copy = async_work_group_copy(scratch, a, 2, 0);
    if (get_local_id(0) == 1)
        async_work_group_copy(scratch + 2, a, 2, copy);
    wait_group_events(1, &copy);
}

kernel void copy_not_waited(global int *a, local int *scratch) {
    async_work_group_copy(scratch, a, 2, 0);
}

kernel void events_differ(global int *a, local int *scratch) {
    event_t copies[2];
    copies[0] = async_work_group_copy(scratch, a, 1, 0);
    copies[1] = async_work_group_copy(scratch + 1, a, 1, 0);
    wait_group_events(1, copies + get_local_id(0));
}

kernel void invalid_event(global int *a) {
    event_t made_up;
    *(long *)&made_up = 42;
    wait_group_events(1, &made_up);
}

kernel void unset(global int *out, global int *blank, local int *scratch) {
    scratch[0] = blank[0];
    if (blank[1])
        out[1] = 2;
    out[0] = blank[2];
    out[2 + (blank[3] & 1)] = 1;
    out[4] = out[6 + (blank[4] & 1)];
    int4 lanes = (int4)(1, 2, 3, out[7]);
    out[5] = lanes[blank[5] & 3];
}

kernel void bad_load(global int *out, global int *in) {
    int i = get_global_id(0);
    out[i] = in[i + 1];
}

kernel void copy_read_early(global int *a, local int *scratch) {
    scratch[get_local_id(0)] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copy = async_work_group_copy(scratch, a, 2, 0);
    a[2 + get_local_id(0)] = scratch[get_local_id(0)];
    wait_group_events(1, &copy);
    a[4 + get_local_id(0)] = scratch[get_local_id(0)];
}

kernel void copy_changed_late(global int *a, local int *scratch) {
    scratch[get_local_id(0)] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t waited = async_work_group_copy(a, scratch, 2, 0);
    async_work_group_copy(a + 2, scratch, 2, 0);
    scratch[get_local_id(0)] = 9;
    wait_group_events(1, &waited);
}

kernel void copy_out_of_bounds(global int *a, local int *scratch) {
    event_t copy = async_work_group_copy(scratch, a + 7, 2, 0);
    a[8 + get_local_id(0)] = 1;
    wait_group_events(1, &copy);
}

kernel void zero_event(global int *a, local int *scratch) {
    event_t none = 0;
    wait_group_events(1, &none);
}
