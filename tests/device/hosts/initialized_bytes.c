/* Which bytes count as initialized after each kind of transfer. `reads_initialized` must give no
 * finding, and `reads_uninitialized` one. Their kernels are on different lines, so that the
 * findings tell which was which. */
#include "host.h"

static cl_kernel clean, faulty;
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

static void reads_initialized(cl_mem buffer, int index) { use(&clean, USE, buffer, index); }
static void reads_uninitialized(cl_mem buffer, int index) {
  use(&faulty, "\n" USE, buffer, index);
}

SCENARIO(transfers) {
  const size_t *zero = SIZES(0, 0, 0);
  cl_mem buffer = buffer_of(256, NULL);
  OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 8, 8, numbers, 0, NULL, NULL));
  reads_initialized(buffer, 3), reads_uninitialized(buffer, 4);

  OK(clEnqueueFillBuffer(queue, buffer, numbers, 4, 16, 4, 0, NULL, NULL));
  reads_initialized(buffer, 4), reads_uninitialized(buffer, 5);

  cl_mem copy = buffer_of(256, numbers);
  OK(clEnqueueCopyBuffer(queue, buffer, copy, 16, 0, 8, 0, NULL, NULL));
  reads_initialized(copy, 0), reads_uninitialized(copy, 1), reads_initialized(copy, 2);

  buffer = buffer_of(256, NULL);
  OK(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, zero, zero, SIZES(4, 4, 1), 16, 0, 0, 0,
                              numbers, 0, NULL, NULL));
  reads_initialized(buffer, 12), reads_uninitialized(buffer, 11);

  void *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 256, 0, 0, 0, NULL);
  OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 4, 4, 0, NULL, NULL, NULL);
  OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  reads_initialized(buffer, 1), reads_uninitialized(buffer, 2);

  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, SIZES(128, 64), NULL);
  OK(clEnqueueWriteBuffer(queue, part, CL_TRUE, 0, 64, numbers, 0, NULL, NULL));
  reads_initialized(buffer, 47), reads_uninitialized(buffer, 48);

  cl_mem image = clCreateImage2D(context, 0, &(cl_image_format){CL_R, CL_FLOAT}, 4, 4, 0, 0, NULL);
  OK(clEnqueueWriteImage(queue, image, CL_TRUE, zero, SIZES(2, 2, 1), 0, 0, numbers, 0, 0, NULL));
  OK(clEnqueueCopyImageToBuffer(queue, image, copy, zero, SIZES(4, 4, 1), 0, 0, NULL, NULL));
  reads_initialized(copy, 5), reads_uninitialized(copy, 6);
}

/* The host's stores cannot be seen, so no byte may be reported, whatever was copied there. */
SCENARIO(fine_grained) {
  int *shared = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 256, 0);
  int *uninitialized = clSVMAlloc(context, 0, 256, 0);
  OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, uninitialized, 4, 0, NULL, NULL));
  shared[0] = 20, shared[1] = 22;
  cl_kernel kernel = kernel_of("kernel void k(global int *a) { a[2] = a[0] + a[1]; }", NULL);
  OK(clSetKernelArgSVMPointer(kernel, 0, shared));
  OK(launch(kernel, 1));
  OK(clFinish(queue));
  REQUIRE(shared[2] == 42);
}
