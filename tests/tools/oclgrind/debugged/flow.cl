void mark(global int *out, int at)
{
    if (at < 0)
        return;
    out[at] += 1;
}

int pick(int x)
{
    if (x > 1) {
        return 5;
    } else {
        x += 2;
    }
    return x;
}

int swap(local int *tile, int l, int value)
{
    tile[l] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return tile[1 - l];
}

kernel void flow(global int *out, int n)
{
    int i = get_global_id(0) + 2 * get_global_id(1);
    int unset;
    mark(out, i);
    mark(out, i - 9);
    while (n > 0) {
        n--;
        if (n == 2)
            continue;
        if (n == 1) {
            break;
        }
    }
    switch (i) {
    case 0:
        unset = pick(i) + pick(n + 1);
        break;
    default:
        unset = i;
    }
    do {
        unset = max(unset,
                    n * 3);
    } while (unset < 0);
    if (i < 3) {
        out[i] += unset > 4 ? unset : -unset;
    }
}

kernel void rounds(global int *out)
{
    local int tile[2];
    int l = get_local_id(0);
    for (int k = 0; k < 2; k++) {
        out[l] += swap(tile, l, l + k);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

kernel void copies(global int *out, local int *tile)
{
    int l = get_local_id(0);
    event_t copied = async_work_group_copy(tile, out, 2, 0);
    wait_group_events(1, &copied);
    out[l + 2] = tile[1 - l];
}

kernel void endless(volatile global int *flag)
{
    int turns = 0;
    while (!flag[0])
        turns++;
}
