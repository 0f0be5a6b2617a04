// Tests find their lines by the names that follow an @.
typedef struct { int count; float3 where; } Body;
__constant int primes[4] = {2, 3, 5, 7};
__global int visits = 40;

float twice(float x)
{
    return 2 * x; // @twice
}

__kernel void kinds(__global int *data)
{
    __local int tile[4];
    int l = get_local_id(0); // @kinds
    float4 v = (float4)(l, 1.5f, 2.5f, 3.5f);
    uchar3 bytes = (uchar3)(0, 65, 200);
    Body body = {l + 10, v.xyz};
    float whole, part = fract(sin(0.0f) + v.y, &whole); // @builtins
    atomic_inc(&visits); // @atomic
    int sum = 0;
    for (int i = 0; i < 4; i++) // @loop
        sum += primes[i]; // @body
    tile[l] = sum + l; // @store
    barrier(CLK_LOCAL_MEM_FENCE); // @barrier
    sum = work_group_reduce_add(tile[l]); // @reduce
    v.w = twice(part); // @call
    data[get_global_id(0)] = sum + v.w + body.count; // @result
} // @end

__kernel void add(__global int *data)
{
    int i = get_global_id(1) * get_global_size(0) + get_global_id(0); // @add
    data[i] += 1; // @increment
}

int neighbour(__global int *data, int at)
{
    return data[at + 1]; // @overrun
}

__kernel void overruns(__global int *data)
{
    int i = get_global_id(0);
    if (neighbour(data, 2 * i) < 0) // @caller
        data[0] = 0;
}

__kernel void races(__global int *data)
{
    __local int shared;
    shared = 100 + get_local_id(0); // @race
}

__kernel void diverges(__global int *data)
{
    if (get_local_id(0) > 1)
        barrier(CLK_LOCAL_MEM_FENCE); // @divergence
}

__kernel void unset(__global int *data)
{
    int never;
    if (get_global_id(0) == 2)
        data[2] = never; // @unset
}

__kernel void divides(__global int *data)
{
    int i = get_global_id(0);
    data[i] = 12 / (i - 3); // @division
}

__kernel void unwaited(__global int *data)
{
    __local int tile[4];
    async_work_group_copy(tile, data, 4, 0);
} // @unwaited

__kernel void forever(__global int *data)
{
    int turns = 0;
    while (turns >= 0) // @forever
        data[0] = sin((float)(turns++ & 1023)); // @turn
}

__kernel void strays(__global int *data)
{
    int i = get_global_id(0), most = INT_MAX - 2;
    float scale = 1e9f;
    data[i] = i * scale; // @converted
    data[i] = as_int(sqrt(2.0f - i)); // @nan
    data[i] = clamp(1, i, 2); // @domain
    data[i] = most + i; // @overflow
    if (i == 3)
        printf("%f\n", i); // @printf
}
