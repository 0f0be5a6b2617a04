/* The work-item functions and barriers for listings of GPU code. The global offset is zero. */
#define BUILTIN __attribute__((overloadable, always_inline))

#ifdef __NVPTX__
#define LOCAL_ID(axis) __nvvm_read_ptx_sreg_tid_##axis()
#define LOCAL_SIZE(axis) __nvvm_read_ptx_sreg_ntid_##axis()
#define GROUP_ID(axis) __nvvm_read_ptx_sreg_ctaid_##axis()
#define GROUPS(axis) __nvvm_read_ptx_sreg_nctaid_##axis()
#define GLOBAL_SIZE(axis) ((size_t)(uint)GROUPS(axis) * (uint)LOCAL_SIZE(axis))
#define BARRIER() __syncthreads()
#else
#define LOCAL_ID(axis) __builtin_amdgcn_workitem_id_##axis()
#define LOCAL_SIZE(axis) __builtin_amdgcn_workgroup_size_##axis()
#define GROUP_ID(axis) __builtin_amdgcn_workgroup_id_##axis()
#define GLOBAL_SIZE(axis) __builtin_amdgcn_grid_size_##axis()
#define GROUPS(axis) ((GLOBAL_SIZE(axis) + LOCAL_SIZE(axis) - 1) / LOCAL_SIZE(axis))
#define BARRIER()                                        \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
  __builtin_amdgcn_s_barrier();                          \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#endif

#define GLOBAL_ID(axis) \
  ((size_t)(uint)GROUP_ID(axis) * (uint)LOCAL_SIZE(axis) + (uint)LOCAL_ID(axis))
#define BY_DIMENSION(name, OF, beyond)                                \
  BUILTIN size_t name(uint d) {                                       \
    return d == 0 ? OF(x) : d == 1 ? OF(y) : d == 2 ? OF(z) : beyond; \
  }

BY_DIMENSION(get_local_id, LOCAL_ID, 0)
BY_DIMENSION(get_local_size, LOCAL_SIZE, 1)
BY_DIMENSION(get_group_id, GROUP_ID, 0)
BY_DIMENSION(get_num_groups, GROUPS, 1)
BY_DIMENSION(get_global_id, GLOBAL_ID, 0)
BY_DIMENSION(get_global_size, GLOBAL_SIZE, 1)
BUILTIN size_t get_global_offset(uint d) { return 0; }
BUILTIN void barrier(cl_mem_fence_flags flags) { BARRIER(); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { BARRIER(); }
