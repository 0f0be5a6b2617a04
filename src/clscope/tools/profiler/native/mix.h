/* A hash of one word, for choices that must look random and yet be the same on every thread. */
#pragma once
#include "profiler_abi.h"

static inline u64 mix(u64 x)
{
    x = (x ^ x >> 32) * 0x9E3779B97F4A7C15u;
    x = (x ^ x >> 29) * 0xD6E8FEB86659FD93u;
    return x ^ x >> 32;
}
