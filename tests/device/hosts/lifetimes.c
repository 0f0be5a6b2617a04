/* Programs that are large, that fork, that die, or that leave things behind. */
#include <signal.h>
#include <sys/wait.h>

#include "host.h"

#define ENDLESS "kernel void k(volatile global int *a) { a[0] = 1; a[9] = 1; while (a[0]); }"

static void start_endless_kernel(void) {
  cl_mem buffer = buffer_of(4, &(int){0});
  volatile int *word = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, 0, 0, NULL);
  cl_kernel kernel = kernel_of(ENDLESS, NULL);
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  OK(launch(kernel, 1));
  for (int waited = 0; !*word; waited++, usleep(1000)) REQUIRE(waited < 60000);
}

SCENARIO(killed_in_a_launch) {
  start_endless_kernel();
  raise(SIGKILL);
}

SCENARIO(exits_without_waiting) {
  cl_kernel kernel = adder(buffer_of(4, &(int){0}), 1);
  for (int i = 0; i < 3; i++) OK(launch(kernel, 1));
  OK(launch(kernel, 2));
}

SCENARIO(loses_its_device) {
  cl_event never = clCreateUserEvent(context, NULL);
  puts("waiting");
  GIVES(CL_OUT_OF_RESOURCES, clWaitForEvents(1, &never));
  REFUSED(CL_OUT_OF_RESOURCES, clCreateBuffer(context, 0, 4, NULL, &status));
  puts("went on");
}

SCENARIO(forks) {
  cl_mem buffer = buffer_of(4, &(int){1});
  cl_kernel kernel = adder(buffer, 1);
  OK(launch(kernel, 1));
  if (fork() == 0) {
    OK(clReleaseMemObject(buffer));
    GIVES(CL_INVALID_COMMAND_QUEUE, launch(kernel, 1));
    open_device();
    buffer = buffer_of(4, &(int){10});
    OK(launch(adder(buffer, 10), 1));
    exit(int_at(buffer, 0));
  }
  int outcome;
  REQUIRE(wait(&outcome) > 0 && WEXITSTATUS(outcome) == 20 && wait(&outcome) == -1);
  REQUIRE(int_at(buffer, 0) == 2);
}

SCENARIO(many_buffers) {
  static cl_mem buffers[100000];
  for (size_t i = 0; i < COUNT(buffers); i++) buffers[i] = buffer_of(4 + i % 300 * 4, NULL);
  for (int i = 0; i < 100000; i += 997)
    OK(clEnqueueWriteBuffer(queue, buffers[i], CL_TRUE, 0, 4, &i, 0, NULL, NULL));
  for (int i = 0; i < 100000; i += 997) REQUIRE(int_at(buffers[i], 0) == i);
}

SCENARIO(a_huge_buffer) {
  size_t last = (3ul << 30) / 4 - 1;
  cl_mem buffer = buffer_of(3ul << 30, NULL);
  cl_kernel kernel = adder(buffer, 2);
  OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 4 * last, 4, &(int){40}, 0, NULL, NULL));
  OK(clEnqueueNDRangeKernel(queue, kernel, 1, &last, SIZES(1), NULL, 0, NULL, NULL));
  REQUIRE(int_at(buffer, last) == 42);
}

SCENARIO(little_address_space) {
  REFUSED(CL_MEM_OBJECT_ALLOCATION_FAILURE, clCreateBuffer(context, 0, 1500 << 20, NULL, &status));
  for (int i = 0; i < 40; i++) {
    cl_mem buffer = buffer_of(100 << 20, NULL);
    OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4, &i, 0, NULL, NULL));
    REQUIRE(int_at(buffer, 0) == i);
    OK(clReleaseMemObject(buffer));
  }
}

SCENARIO(leaks) {
  for (int i = 0; i < 3; i++) clCreateBuffer(context, 0, 100, NULL, NULL);
  clSVMAlloc(context, 0, 64, 0);
  OK(clReleaseMemObject(buffer_of(4, NULL)));
  OK(clReleaseCommandQueue(queue));
  OK(clReleaseContext(context));
}

SCENARIO(launches_with_a_released_buffer) {
  cl_mem buffer = buffer_of(4, &(int){0});
  cl_kernel kernel = adder(buffer, 1);
  for (int i = 0; i < 3; i++) OK(launch(kernel, 1));
  OK(clReleaseMemObject(buffer));
  OK(launch(kernel, 1));
  OK(clFinish(queue));
}

SCENARIO(prints) {
  cl_kernel kernel = kernel_of("kernel void k() { printf(\"kernel\\n\"); }", NULL);
  setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
  puts("before");
  OK(launch(kernel, 1));
  OK(clFinish(queue));
  puts("after");
}

SCENARIO(fails_to_build) {
  GIVES(CL_BUILD_PROGRAM_FAILURE,
        clBuildProgram(program_of("kernel void k() { missing = 1; }"), 0, NULL, NULL, NULL, NULL));
}
