/* The runtime that checked kernels call on a real device. It is OpenCL C 1.2, and stands in front
 * of each kernel that compiler/targets/opencl prints. This file has what all of them need.
 *
 * No function here waits for another work-item's progress, except at a barrier that the whole group
 * reaches: the lanes of a warp may run in step, and one that spins would starve the others. */
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* The executor defines these where something does not fit its usual place. */
#ifndef CS_SHADOWS
#define CS_SHADOWS __local /* The shadows and taints of local memory, and the group's `cs_group`. */
#endif
#ifndef CS_CELLS
#define CS_CELLS __local /* The race cells of local memory. */
#endif
#ifndef CS_CONSTANT
#define CS_CONSTANT __constant /* The kernel's `__constant` arguments. */
#endif
#ifndef CS_ATTRIBUTES
#define CS_ATTRIBUTES
#endif

#define CS_INLINE static inline __attribute__((always_inline))
#define CS_COLD static __attribute__((noinline))

/* All memory is declared as bytes, and is accessed through these types. */
#define CS_ALIAS(T) typedef T __attribute__((may_alias)) m_##T;
#define CS_ALIASES(T) CS_ALIAS(T) CS_ALIAS(T##2) CS_ALIAS(T##4) CS_ALIAS(T##8) CS_ALIAS(T##16)
CS_ALIASES(uchar) CS_ALIASES(ushort) CS_ALIASES(uint) CS_ALIASES(ulong) CS_ALIASES(float)
#ifdef cl_khr_fp64
CS_ALIASES(double)
#endif

/* Orders the work-item's accesses as the whole device sees them. `mem_fence` need only do that for
 * its own group. */
CS_INLINE void cs_device_fence(void)
{
#if defined(__NV_CL_C_VERSION)
    __asm__ volatile("membar.gl;" ::: "memory");
#elif __OPENCL_C_VERSION__ == 200 || \
    (defined(__opencl_c_atomic_scope_device) && defined(__opencl_c_atomic_order_seq_cst))
    atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst,
                           memory_scope_device);
#else
    mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}

/* max(x, 0). For Hopper, NVIDIA's assembler makes one VIMNMX.RELU of that, a `min` and a comparison
 * of the result, and the comparison comes out wrong. It leaves a shift and a mask alone. */
CS_INLINE int cs_at_least_zero(int x)
{
    int sign = x >> 31;
#if defined(__NV_CL_C_VERSION)
    __asm__("shr.s32 %0, %1, 31;" : "=r"(sign) : "r"(x)); /* Or its compiler finds `max` again. */
#endif
    return x & ~sign;
}

/* For the runtime's own barriers, since what a group shares may lie in either memory. */
#define cs_gather() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

CS_INLINE uint cs_items(void)
{
    return get_local_size(0) * get_local_size(1) * get_local_size(2);
}

CS_INLINE uint cs_item(void)
{
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
           get_local_id(0);
}

CS_INLINE ulong cs_group_number(void)
{
    return ((ulong)get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
           get_group_id(0);
}

CS_INLINE ulong cs_linear_id(void)
{
    ulong x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    ulong z = get_global_id(2) - get_global_offset(2);
    return (z * get_global_size(1) + y) * get_global_size(0) + x;
}

/* Fibonacci hashing: the top bits of the result depend on all bits of `x`. */
CS_INLINE ulong cs_mix(ulong x)
{
    return x * 0x9E3779B97F4A7C15ul;
}

/* A `half` is kept as its bits, since many devices can only load and store one. */
CS_INLINE float cs_from_half(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

CS_INLINE ushort cs_to_half(float x)
{
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}

#ifdef cl_khr_fp64
/* It goes by way of a float that is rounded to odd, so that the result is rounded only once. */
CS_INLINE ushort cs_double_to_half(double x)
{
    float nearest = (float)x;
    uint towards_zero = as_uint(nearest) - (fabs((double)nearest) > fabs(x));
    return cs_to_half(as_float(towards_zero | (x == x && (double)nearest != x)));
}
#endif

/* Each group clears what it keeps about its local memory. `size` is a multiple of 8. */
#define cs_clear(space, start, size)                                   \
    for (uint cs_k = 0; cs_k < (size) / 8; cs_k += cs_items())         \
        if (cs_k + cs_item() < (size) / 8)                             \
            ((space m_ulong *)(start))[cs_k + cs_item()] = 0
