/* What the test programs share. Each runs the scenario that its first argument names. */
#include <CL/cl_icd.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SIZES(...) ((const size_t[]){__VA_ARGS__})

#define REQUIRE(condition)                                             \
  do {                                                                 \
    if (!(condition)) {                                                \
      printf("%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
      exit(9);                                                         \
    }                                                                  \
  } while (0)

#define GIVES(expected, call)                                                         \
  do {                                                                                \
    cl_int given_ = (call);                                                           \
    if (given_ != (expected)) {                                                       \
      printf("%s:%d: %d instead of %s\n", __FILE__, __LINE__, given_, #expected);     \
      exit(9);                                                                        \
    }                                                                                 \
  } while (0)

#define OK(call) GIVES(CL_SUCCESS, call)
/* For a call that returns an object and is passed `&status`. */
#define REFUSED(expected, call) GIVES(expected, (call) ? CL_SUCCESS : status)

static cl_int status;
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static inline void open_device(void) {
  OK(clGetPlatformIDs(1, &platform, NULL));
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  REQUIRE(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
  REQUIRE(queue = clCreateCommandQueue(context, device, 0, NULL));
}

static inline cl_mem buffer_of(size_t size, const void *contents) {
  cl_mem_flags flags = contents ? CL_MEM_COPY_HOST_PTR : 0;
  cl_mem buffer = clCreateBuffer(context, flags, size, (void *)contents, NULL);
  REQUIRE(buffer);
  return buffer;
}

static inline cl_program program_of(const char *source) {
  return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static inline cl_kernel kernel_of(const char *source, const char *options) {
  cl_program program = program_of(source);
  OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "k", NULL);
  REQUIRE(kernel);
  OK(clReleaseProgram(program));
  return kernel;
}

static inline cl_int launch(cl_kernel kernel, size_t size) {
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL);
}

static inline int int_at(cl_mem buffer, size_t index) {
  int value;
  OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 4 * index, 4, &value, 0, NULL, NULL));
  return value;
}

static inline cl_int status_of(cl_event event) {
  cl_int value;
  OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof value, &value, NULL));
  return value;
}

/* What a loader calls for a function that is newer than OpenCL 3.0. */
static inline void *slot_after_3_0(int distance) {
  size_t last = offsetof(cl_icd_dispatch, clSetContextDestructorCallback) / sizeof(void *);
  return (*(void ***)queue)[last + distance];
}

#define ADD "kernel void k(global int *a, int n) { a[get_global_id(0)] += n; }"

static inline cl_kernel adder(cl_mem buffer, int amount) {
  cl_kernel kernel = kernel_of(ADD, NULL);
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  OK(clSetKernelArg(kernel, 1, sizeof amount, &amount));
  return kernel;
}

static struct {
  const char *name;
  void (*run)(void);
} scenarios[64];
static size_t scenario_count;

#define SCENARIO(function)                                         \
  static void function(void);                                      \
  __attribute__((constructor)) static void add_##function(void) {  \
    scenarios[scenario_count].name = #function;                    \
    scenarios[scenario_count++].run = function;                    \
  }                                                                \
  static void function(void)

int main(int count, char **arguments) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  open_device();
  for (size_t i = 0; i < scenario_count; i++)
    if (count > 1 && strcmp(arguments[1], scenarios[i].name) == 0) {
      scenarios[i].run();
      return 0;
    }
  return 8;
}
