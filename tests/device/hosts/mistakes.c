/* Calls that fail. A comment that starts with "says:" has words of the report for its line. */
#include "host.h"

SCENARIO(arguments) {
  cl_kernel kernel = kernel_of("kernel void k(global int *a, local int *t, int n, float3 v) {}", "");
  cl_mem buffer = buffer_of(4, NULL);
  long wide = 0;
  GIVES(CL_INVALID_ARG_SIZE, clSetKernelArg(kernel, 2, 8, &wide)); // says: argument 2 `n` is an int of 4 bytes; 8 were given
  GIVES(CL_INVALID_ARG_SIZE, clSetKernelArg(kernel, 3, 12, (float[3]){0})); // says: the size of a vector of four
  GIVES(CL_INVALID_ARG_SIZE, clSetKernelArg(kernel, 0, 4, &buffer)); // says: sizeof(cl_mem)
  GIVES(CL_INVALID_ARG_INDEX, clSetKernelArg(kernel, 4, 8, &wide)); // says: `k` takes 4
  GIVES(CL_INVALID_ARG_VALUE, clSetKernelArg(kernel, 1, 8, &wide)); // says: must be null
  GIVES(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 0, 8, &queue)); // says: is a command queue; it must be a buffer
  GIVES(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 0, 8, buffer)); // says: is not a buffer
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  GIVES(CL_INVALID_KERNEL_ARGS, clEnqueueTask(queue, kernel, 0, 0, 0)); // says: argument 1 `t`, argument 2 `n`, argument 3 `v` of `k` are not set
}

SCENARIO(sizes) {
  cl_kernel kernel = kernel_of("kernel void k() {}", "");
  cl_kernel fixed = kernel_of("__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k() {}", "");
  GIVES(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(queue, kernel, 1, 0, SIZES(1000), SIZES(64), 0, 0, 0)); // says: global size 1000 is not a multiple of local size 64
  GIVES(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(queue, kernel, 2, 0, SIZES(64, 64), SIZES(64, 64), 0, 0, 0)); // says: 4096 work-items; the device allows 1024
  GIVES(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(queue, fixed, 1, 0, SIZES(64), SIZES(4), 0, 0, 0)); // says: reqd_work_group_size
  GIVES(CL_INVALID_WORK_DIMENSION, clEnqueueNDRangeKernel(queue, kernel, 4, 0, SIZES(1), 0, 0, 0, 0)); // says: `work_dim` is 4
  GIVES(CL_INVALID_GLOBAL_OFFSET, clEnqueueNDRangeKernel(queue, kernel, 1, SIZES(-1), SIZES(2), 0, 0, 0, 0)); // says: overflows
  GIVES(CL_INVALID_GLOBAL_WORK_SIZE, clEnqueueNDRangeKernel(queue, kernel, 1, 0, SIZES(-4), 0, 0, 0, 0)); // says: negative
  OK(launch(kernel, 0));
}

SCENARIO(memory) {
  char data[512];
  cl_mem buffer = buffer_of(256, data), hidden = clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS, 4, 0, 0);
  REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer(context, 0, 0, NULL, &status)); // says: the size is 0 bytes
  REFUSED(CL_INVALID_HOST_PTR, clCreateBuffer(context, 0, 4, data, &status)); // says: add CL_MEM_COPY_HOST_PTR
  REFUSED(CL_INVALID_VALUE, clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, 0, &status)); // says: has CL_MEM_WRITE_ONLY and CL_MEM_READ_ONLY, which exclude
  REFUSED(CL_MISALIGNED_SUB_BUFFER_OFFSET, clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, SIZES(4, 4), &status)); // says: not a multiple of 128
  GIVES(CL_INVALID_VALUE, clEnqueueReadBuffer(queue, buffer, 1, 8, 256, data, 0, 0, 0)); // says: 256 bytes at offset 8 do not fit `buffer`, which has 256
  GIVES(CL_INVALID_OPERATION, clEnqueueReadBuffer(queue, hidden, 1, 0, 4, data, 0, 0, 0)); // says: CL_MEM_HOST_NO_ACCESS
  GIVES(CL_MEM_COPY_OVERLAP, clEnqueueCopyBuffer(queue, buffer, buffer, 0, 8, 16, 0, 0, 0)); // says: overlap
  GIVES(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, buffer, data, 3, 0, 6, 0, 0, 0)); // says: power of two
  GIVES(CL_INVALID_VALUE, clEnqueueUnmapMemObject(queue, buffer, data, 0, 0, 0)); // says: not one that a map
  GIVES(CL_INVALID_VALUE, clEnqueueReadBufferRect(queue, buffer, 1, SIZES(0, 0, 0), SIZES(0, 0, 0), SIZES(4, 4, 0), 0, 0, 0, 0, data, 0, 0, 0)); // says: no part of it may be 0
  cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
  cl_mem image = clCreateImage2D(context, 0, &format, 4, 4, 0, NULL, NULL);
  GIVES(CL_INVALID_VALUE, clEnqueueReadImage(queue, image, 1, SIZES(1, 0, 0), SIZES(4, 4, 1), 0, 0, data, 0, 0, 0)); // says: does not fit an image of (4, 4, 1)
  GIVES(CL_INVALID_MEM_OBJECT, clEnqueueReadBuffer(queue, image, 1, 0, 4, data, 0, 0, 0)); // says: is an image; it must be a buffer
  REFUSED(CL_INVALID_IMAGE_SIZE, clCreateImage2D(context, 0, &format, 1 << 20, 1, 0, 0, &status)); // says: width is 1048576
}

SCENARIO(events) {
  cl_event user = clCreateUserEvent(context, NULL), marker;
  cl_ulong time;
  GIVES(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 1, NULL, NULL)); // says: `event_wait_list` is null
  GIVES(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 1, &(cl_event){0}, NULL)); // says: `event_wait_list[0]` is null
  OK(clEnqueueMarkerWithWaitList(queue, 1, &user, &marker));
  GIVES(CL_PROFILING_INFO_NOT_AVAILABLE, clGetEventProfilingInfo(marker, CL_PROFILING_COMMAND_END, 8, &time, 0)); // says: CL_QUEUE_PROFILING_ENABLE
  GIVES(CL_INVALID_EVENT, clSetUserEventStatus(marker, CL_COMPLETE)); // says: must be a user event
  OK(clSetUserEventStatus(user, -7));
  GIVES(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &marker)); // says: has failed
  GIVES(CL_INVALID_OPERATION, clSetUserEventStatus(user, CL_COMPLETE)); // says: already set
  OK(clFinish(queue));
}

SCENARIO(programs) {
  cl_program program = program_of("kernel void saxpy() {}");
  char name[2];
  REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel(program, "saxpy", &status)); // says: has not been built
  GIVES(CL_INVALID_BUILD_OPTIONS, clBuildProgram(program, 0, 0, "-cl-nonsense", 0, 0)); // says: `-cl-nonsense`
  OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  REFUSED(CL_INVALID_KERNEL_NAME, clCreateKernel(program, "saxpi", &status)); // says: did you mean `saxpy`?
  cl_kernel kernel = clCreateKernel(program, "saxpy", NULL);
  GIVES(CL_INVALID_OPERATION, clBuildProgram(program, 0, NULL, NULL, NULL, NULL)); // says: still has kernels
  GIVES(CL_INVALID_VALUE, clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 2, name, NULL)); // says: has 6 bytes, but `param_value_size` is 2
  REFUSED(CL_INVALID_BINARY, clCreateProgramWithBinary(context, 1, &device, SIZES(4), &(const unsigned char *){(void *)"junk"}, 0, &status)); // says: not made by clscope
  REFUSED(CL_INVALID_OPERATION, clCreateProgramWithIL(context, "junk", 4, &status)); // says: does not support SPIR-V
  REFUSED(CL_INVALID_OPERATION, clCreatePipe(context, 0, 4, 4, NULL, &status)); // says: does not support pipes
}

/* Each call first succeeds often enough to be sent without waiting. */
SCENARIO(released) {
  cl_mem buffer = buffer_of(4, &(int){0});
  cl_kernel kernel = kernel_of(ADD, NULL);
  cl_event event;
  for (int i = 0; i < 3; i++) {
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clEnqueueMarkerWithWaitList(queue, i > 0, i ? &(cl_event){event} : NULL, &event));
  }
  OK(clReleaseMemObject(buffer));
  GIVES(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 0, sizeof buffer, &buffer)); // says: is a buffer that was released
  GIVES(CL_INVALID_MEM_OBJECT, clReleaseMemObject(buffer)); // says: is a buffer that was released
  OK(clReleaseEvent(event));
  GIVES(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 1, &event, &(cl_event){0})); // says: is an event that was released
  GIVES(CL_INVALID_EVENT, clReleaseEvent(event)); // says: is an event that was released
  OK(clReleaseContext(context));
  GIVES(CL_INVALID_CONTEXT, clReleaseContext(context)); // says: more often than it was retained
  void *shared = clSVMAlloc(context, 0, 64, 0);
  OK(clSetKernelArgSVMPointer(kernel, 0, shared));
  clSVMFree(context, shared);
  GIVES(CL_INVALID_ARG_VALUE, clSetKernelArgSVMPointer(kernel, 0, shared)); // says: was freed
}

SCENARIO(limited) {
  cl_kernel kernel = kernel_of("kernel void k(local int *t, constant int *c) {}", "");
  cl_mem small = buffer_of(64, NULL), large = buffer_of(128 << 10, NULL);
  OK(clSetKernelArg(kernel, 1, sizeof small, &small));
  for (int round = 0; round < 3; round++) {
    OK(clSetKernelArg(kernel, 0, 16 << 10, NULL));
    OK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    OK(clSetKernelArg(kernel, 0, 20 << 10, NULL));
    GIVES(CL_OUT_OF_RESOURCES, clEnqueueTask(queue, kernel, 0, NULL, NULL)); // says: needs 20480 bytes of local memory
  }
  OK(clSetKernelArg(kernel, 0, 4, NULL));
  GIVES(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(queue, kernel, 1, 0, SIZES(512), SIZES(512), 0, 0, 0)); // says: the device allows 256
  OK(clSetKernelArg(kernel, 1, sizeof large, &large));
  GIVES(CL_OUT_OF_RESOURCES, clEnqueueTask(queue, kernel, 0, NULL, NULL)); // says: the device allows 65536
  REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer(context, 0, 300 << 20, NULL, &status)); // says: the device's 268435456
  for (int i = 0; i < 3; i++) buffer_of(256 << 20, NULL);
  REFUSED(CL_MEM_OBJECT_ALLOCATION_FAILURE, clCreateBuffer(context, 0, 256 << 20, NULL, &status)); // says: are in use
}
