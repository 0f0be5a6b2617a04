/* Unified shared memory, as a SYCL runtime uses it. */
#include "host.h"

#define FUNCTION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
#define SOURCE                                      \
  "typedef struct { global int *to; } Capture;"     \
  "kernel void k(global int *from, Capture c) {"    \
  "  c.to[get_global_id(0)] = from[get_global_id(0)] + 1; }"

static int *on_device(size_t count) {
  return FUNCTION(clDeviceMemAllocINTEL)(context, device, NULL, 4 * count, 0, NULL);
}

static int *shared(size_t count) {
  return FUNCTION(clSharedMemAllocINTEL)(context, device, NULL, 4 * count, 0, NULL);
}

static cl_int release(void *pointer) { return FUNCTION(clMemBlockingFreeINTEL)(context, pointer); }

static void add_one(int *to, int *from, size_t count) {
  static cl_kernel kernel;
  cl_bool yes = CL_TRUE;
  if (!kernel) kernel = kernel_of(SOURCE, "-cl-std=CL3.0");
  for (int name = 0; name < 3; name++)
    OK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL + name, 4, &yes));
  OK(FUNCTION(clSetKernelArgMemPointerINTEL)(kernel, 0, from));
  OK(clSetKernelArg(kernel, 1, sizeof to, &to));
  OK(launch(kernel, count));
  OK(clFinish(queue));
}

static int *sevens(size_t count) {
  int *made = on_device(count), seven = 7;
  OK(FUNCTION(clEnqueueMemFillINTEL)(queue, made, &seven, 4, 4 * count, 0, NULL, NULL));
  return made;
}

SCENARIO(correct) {
  int *first = sevens(8), *second = shared(100), *third = on_device(8), copy[8];
  add_one(second, first, 8);
  for (int n = 8; n < 100; n++) { /* Each launch reads what the host has only just set. */
    second[n] = n;
    add_one(third, second + n - 7, 8);
  }
  OK(FUNCTION(clEnqueueMemcpyINTEL)(queue, CL_TRUE, copy, third, sizeof copy, 0, NULL, NULL));
  REQUIRE(second[0] == 8 && copy[7] == 100);

  cl_uint type;
  void *base;
  OK(FUNCTION(clGetMemAllocInfoINTEL)(context, third + 1, CL_MEM_ALLOC_BASE_PTR_INTEL, 8, &base, NULL));
  OK(FUNCTION(clGetMemAllocInfoINTEL)(context, copy, CL_MEM_ALLOC_TYPE_INTEL, 4, &type, NULL));
  REQUIRE(base == third && type == CL_MEM_TYPE_UNKNOWN_INTEL);
  OK(release(first));
  OK(release(NULL));
}

SCENARIO(overrun_through_a_captured_pointer) { add_one(shared(7), sevens(8), 8); }

SCENARIO(unset_on_the_device) { add_one(shared(8), on_device(8), 8); }

SCENARIO(one_shared_element_unset) {
  int *from = shared(8);
  memset(from, 0, 4 * 7);
  add_one(on_device(8), from, 8);
}

SCENARIO(freed_behind_a_captured_pointer) {
  int *from = sevens(8), *to = on_device(8);
  OK(release(to));
  add_one(to, from, 8);
}

SCENARIO(freed_and_replaced) {
  int *from = sevens(8), *to = shared(8);
  OK(release(to));
  int *successor = shared(8);
  successor[0] = 0;
  add_one(to, from, 8);
  REQUIRE(successor[0] == 0);
}

SCENARIO(many_freed) {
  int *from = sevens(8);
  for (int n = 0; n < 100; n++) {
    int *to = shared(8 + n % 3 * 3000000);
    add_one(to, from, 8);
    REQUIRE(to[7] == 8);
    OK(release(to));
  }
}

SCENARIO(race_between_an_argument_and_a_captured_pointer) {
  int *both = sevens(9);
  add_one(both + 1, both, 8);
}

SCENARIO(freed_twice) {
  int *made = on_device(8);
  OK(release(made));
  GIVES(CL_INVALID_VALUE, release(made));
}

SCENARIO(device_memory_on_the_host) { on_device(8)[0] = 1; }
