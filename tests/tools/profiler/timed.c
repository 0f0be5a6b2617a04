/* Hosts for `profile --device`. A comment at the end of a line lets the tests find it. */
#include "../../device/hosts/host.h"

enum { ITEMS = 1 << 18, LARGE = 32 << 20 };

static const char *SOURCE =
    "float mixed(float v) {\n"
    "    for (int n = 0; n < 100; n++)\n"
    "        v = v / 3 + sqrt(v);\n"
    "    return v;\n"
    "}\n"
    "kernel void k(global float *out, global const float *in) {\n"
    "    out[get_global_id(0)] = mixed(in[get_global_id(0)] + 1);\n"
    "}\n";

static cl_kernel mixer(cl_mem out, cl_mem in) {
  cl_kernel kernel = kernel_of(SOURCE, "-cl-kernel-arg-info");
  OK(clSetKernelArg(kernel, 0, sizeof out, &out));
  OK(clSetKernelArg(kernel, 1, sizeof in, &in));
  return kernel;
}

static cl_ulong duration(cl_event event) {
  cl_ulong start, end;
  OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &start, NULL));
  OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &end, NULL));
  OK(clReleaseEvent(event));
  return end - start;
}

/* Prints the nanoseconds of its launches and of its write, by their own events. */
SCENARIO(own_times) {
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_mem out = buffer_of(4 * ITEMS, NULL), in = buffer_of(4 * ITEMS, NULL);
  mixer(out, in); /* The second build may come from the runtime's cache. */
  cl_kernel kernel = mixer(out, in);
  cl_event events[7];
  cl_ulong launches = 0;
  void *zeros = calloc(ITEMS, 4);
  OK(clEnqueueWriteBuffer(queue, in, CL_FALSE, 0, 4 * ITEMS, zeros, 0, NULL, events)); // write
  for (int n = 1; n < 7; n++)
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(ITEMS), SIZES(64), 0, NULL, events + n)); // launch
  OK(clFinish(queue)); // finish
  usleep(50000);
  int_at(out, 0);
  for (int n = 1; n < 7; n++) launches += duration(events[n]);
  printf("%lu %lu\n", launches, duration(events[0]));
}

/* Only the first write of the loop is needless. */
SCENARIO(wasteful) {
  char *data = calloc(LARGE, 1);
  cl_mem input = buffer_of(LARGE, NULL), reset = buffer_of(LARGE, NULL), other = buffer_of(LARGE, NULL);
  for (int n = 0; n < 2; n++) mixer(reset, input);
  cl_kernel kernel = mixer(reset, input);
  for (int n = 0; n < 24; n++) {
    OK(clEnqueueWriteBuffer(queue, input, CL_FALSE, 0, LARGE / 8, data, 0, NULL, NULL)); // unchanged
    OK(clEnqueueWriteBuffer(queue, reset, CL_FALSE, 0, LARGE / 8, data, 0, NULL, NULL));
    OK(clEnqueueWriteBuffer(queue, other, CL_FALSE, 0, LARGE / 8, data + LARGE / 2, 0, NULL, NULL));
    OK(launch(kernel, ITEMS / 16));
    OK(clFinish(queue)); // blocking
    data[LARGE / 2 + 1000]++; /* A sample of the bytes misses it. */
    usleep(5000);
  }
}

static void *launch_often(void *unused) {
  cl_queue_properties any_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  cl_command_queue own = clCreateCommandQueueWithProperties(context, device, any_order, NULL);
  cl_kernel kernel = adder(buffer_of(256, (int[64]){0}), 0);
  for (int n = 0; n < 7000; n++)
    OK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, SIZES(64), SIZES(64), 0, NULL, NULL));
  OK(clFinish(own));
  cl_command_queue_properties properties;
  OK(clGetCommandQueueInfo(own, CL_QUEUE_PROPERTIES, 8, &properties, NULL));
  REQUIRE(properties == CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_event event;
  OK(clEnqueueTask(own, kernel, 0, NULL, &event));
  OK(clWaitForEvents(1, &event));
  GIVES(CL_PROFILING_INFO_NOT_AVAILABLE,
        clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &properties, NULL));
  return unused;
}

/* More entries than one chunk of the log holds, beside a command that never runs. */
SCENARIO(threads) {
  cl_event never = clCreateUserEvent(context, NULL);
  OK(clEnqueueFillBuffer(queue, buffer_of(4, NULL), "abc", 4, 0, 4, 1, &never, NULL));
  GIVES(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, buffer_of(4, NULL), "abc", 3, 0, 4, 0, NULL, NULL));
  pthread_t other;
  pthread_create(&other, NULL, launch_often, NULL);
  launch_often(NULL);
  pthread_join(other, NULL);
}

/* Launches by the clock, once in every two of Linux's ticks. */
SCENARIO(paced) {
  cl_kernel kernel = mixer(buffer_of(4 * ITEMS, NULL), buffer_of(4 * ITEMS, calloc(ITEMS, 4)));
  struct timespec tick, time;
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  long beat = 2 * tick.tv_nsec;
  for (int n = 0; n < 350; n++) {
    clock_gettime(CLOCK_MONOTONIC, &time);
    usleep((beat - (time.tv_sec * 1000000000 + time.tv_nsec) % beat) / 1000);
    OK(launch(kernel, 256));
    OK(clFinish(queue));
  }
}

SCENARIO(crashes) {
  OK(launch(mixer(buffer_of(4 * ITEMS, NULL), buffer_of(4 * ITEMS, calloc(ITEMS, 4))), ITEMS));
  OK(clFinish(queue));
  abort();
}
