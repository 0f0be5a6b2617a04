#include "twice.h"

typedef struct { char tag; float2 by; } Shift;

kernel void scale(global const float2 *from, global float2 *to, Shift shift, global int *unused)
{
    int i = get_global_id(0);
    to[i] = TWICE(from[i]) * ONE + shift.by + (unused != 0);
}
