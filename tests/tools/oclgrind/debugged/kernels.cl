typedef struct { char tag; int count; float2 pair; } record;
constant int table[3] = {7, 8, 9};

int twice(int value)
{
    int doubled = value * 2;
    return doubled;
}

int chain(int a, float b)
{
    int sum = twice(a);
    sum += (int)b;
    return sum;
}

kernel void calls(global int *out, int n)
{
    int i = get_global_id(0);
    int total = 0;
    for (int k = 0; k < n; k++) {
        total += chain(i + k, 1.5f);
    }
    out[i] = total;
}

kernel void reverse(global int *data, local int *tile)
{
    int l = get_local_id(0);
    int g = get_global_id(0);
    tile[l] = data[g];
    barrier(CLK_LOCAL_MEM_FENCE);
    int other = tile[get_local_size(0) - 1 - l];
    data[g] = other;
}

kernel void values(global record *records, constant float *weights, float4 v)
{
    uint big = 4000000000u;
    uchar byte = 200;
    bool flag = true;
    ulong wide = 1UL << 63;
    double third = 1.0 / 3;
    int3 triple = (int3)(1, -2, 3);
    short grid[2][2] = {{1, 2}, {3, 4}};
    record copy = records[1];
    global record *second = records + 1;
    local int shared[2];
    shared[0] = 5;
    shared[1] = table[1];
    records[0].count = copy.count + shared[0] + grid[1][0];
    records[0].tag = flag;
}

kernel void overrun(global int *out)
{
    int i = get_global_id(0);
    out[i + 1] = i;
    out[0] += 1;
}
