/* Which bytes count as set after each kind of transfer. `reads_set` must give no finding and
 * `reads_unset` one. They launch different kernels, so that the findings tell which was which. */
#include "host.h"

static cl_kernel set, unset;
static const int numbers[64];

static void use(cl_kernel *kernel, const char *source, cl_mem buffer, int index) {
  if (!*kernel) *kernel = kernel_of(source, NULL);
  cl_mem out = buffer_of(4, numbers);
  OK(clSetKernelArg(*kernel, 0, sizeof buffer, &buffer));
  OK(clSetKernelArg(*kernel, 1, sizeof index, &index));
  OK(clSetKernelArg(*kernel, 2, sizeof out, &out));
  OK(launch(*kernel, 1));
  OK(clFinish(queue));
}

#define USE "kernel void k(global int *a, int i, global int *out) { if (a[i] > 5) *out = 1; }"

static void reads_set(cl_mem buffer, int index) { use(&set, USE, buffer, index); }
static void reads_unset(cl_mem buffer, int index) { use(&unset, "\n" USE, buffer, index); }

SCENARIO(transfers) {
  const size_t *zero = SIZES(0, 0, 0);
  cl_mem buffer = buffer_of(256, NULL);
  OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 8, 8, numbers, 0, NULL, NULL));
  reads_set(buffer, 3), reads_unset(buffer, 4);

  OK(clEnqueueFillBuffer(queue, buffer, numbers, 4, 16, 4, 0, NULL, NULL));
  reads_set(buffer, 4), reads_unset(buffer, 5);

  cl_mem copy = buffer_of(256, numbers);
  OK(clEnqueueCopyBuffer(queue, buffer, copy, 16, 0, 8, 0, NULL, NULL));
  reads_set(copy, 0), reads_unset(copy, 1), reads_set(copy, 2);

  buffer = buffer_of(256, NULL);
  OK(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, zero, zero, SIZES(4, 4, 1), 16, 0, 0, 0,
                              numbers, 0, NULL, NULL));
  reads_set(buffer, 12), reads_unset(buffer, 11);

  void *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 256, 0, 0, 0, NULL);
  OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 4, 4, 0, NULL, NULL, NULL);
  OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  reads_set(buffer, 1), reads_unset(buffer, 2);

  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, SIZES(128, 64), NULL);
  OK(clEnqueueWriteBuffer(queue, part, CL_TRUE, 0, 64, numbers, 0, NULL, NULL));
  reads_set(buffer, 47), reads_unset(buffer, 48);

  cl_mem image = clCreateImage2D(context, 0, &(cl_image_format){CL_R, CL_FLOAT}, 4, 4, 0, 0, NULL);
  OK(clEnqueueWriteImage(queue, image, CL_TRUE, zero, SIZES(2, 2, 1), 0, 0, numbers, 0, 0, NULL));
  OK(clEnqueueCopyImageToBuffer(queue, image, copy, zero, SIZES(4, 4, 1), 0, 0, NULL, NULL));
  reads_set(copy, 5), reads_unset(copy, 6);
}

/* The host's stores cannot be seen, so no byte may be reported, whatever was copied there. */
SCENARIO(fine_grained) {
  int *shared = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 256, 0);
  int *never_set = clSVMAlloc(context, 0, 256, 0);
  OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, never_set, 4, 0, NULL, NULL));
  shared[0] = 20, shared[1] = 22;
  cl_kernel kernel = kernel_of("kernel void k(global int *a) { a[2] = a[0] + a[1]; }", NULL);
  OK(clSetKernelArgSVMPointer(kernel, 0, shared));
  OK(launch(kernel, 1));
  OK(clFinish(queue));
  REQUIRE(shared[2] == 42);
}
