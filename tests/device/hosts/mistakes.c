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
  REFUSED(CL_INVALID_VALUE, clCreateProgramWithIL(context, "junk", 4, &status)); // says: magic number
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

static cl_mem image_in(cl_context owner, cl_channel_order order) {
  return clCreateImage2D(owner, 0, &(cl_image_format){order, CL_FLOAT}, 8, 8, 0, NULL, NULL);
}

SCENARIO(handles_as_arguments) {
  cl_kernel kernel = kernel_of("kernel void k(sampler_t s, image2d_t i, image2d_depth_t d, int n) {}", "");
  cl_mem red = image_in(context, CL_R), depth = image_in(context, CL_DEPTH);
  GIVES(CL_INVALID_SAMPLER, clSetKernelArg(kernel, 0, 8, NULL)); // says: `s` is null; it must be a sampler
  GIVES(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 1, 8, NULL)); // says: `i` is null; it must be an image
  GIVES(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 2, 8, &red)); // says: is not CL_DEPTH
  OK(clSetKernelArg(kernel, 2, 8, &depth));
  GIVES(CL_INVALID_ARG_VALUE, clSetKernelArg(kernel, 3, 4, NULL)); // says: `n` is null
  GIVES(CL_INVALID_OPERATION, clSetDefaultDeviceCommandQueue(context, device, NULL)); // says: device-side queues
}

SCENARIO(other_contexts) {
  cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_kernel kernel = kernel_of("kernel void k(global int *a, image2d_t i, sampler_t s) {}", "");
  cl_mem buffer = clCreateBuffer(other, 0, 64, NULL, NULL), image = image_in(other, CL_R);
  cl_sampler sampler = clCreateSampler(other, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL);
  cl_event event = clCreateUserEvent(other, NULL);
  cl_image_desc over_buffer = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 4, .buffer = buffer};
  GIVES(CL_INVALID_CONTEXT, clSetKernelArg(kernel, 0, 8, &buffer)); // says: the buffer for argument 0 `a` belong to different contexts
  GIVES(CL_INVALID_CONTEXT, clSetKernelArg(kernel, 1, 8, &image)); // says: the image for argument 1
  GIVES(CL_INVALID_CONTEXT, clSetKernelArg(kernel, 2, 8, &sampler)); // says: the sampler for argument 2
  REFUSED(CL_INVALID_CONTEXT, clCreateImage(context, 0, &(cl_image_format){CL_R, CL_FLOAT}, &over_buffer, 0, &status)); // says: different contexts
  GIVES(CL_INVALID_CONTEXT, clEnqueueCopyBuffer(queue, buffer_of(4, NULL), buffer, 0, 0, 4, 0, 0, 0)); // says: `dst_buffer`
  GIVES(CL_INVALID_CONTEXT, clEnqueueMigrateMemObjects(queue, 1, &image, 0, 0, 0, 0)); // says: `mem_objects[0]`
  GIVES(CL_INVALID_CONTEXT, clEnqueueMarkerWithWaitList(queue, 1, &event, NULL)); // says: another context
}

#define MAP(buffer, flags, at, size) clEnqueueMapBuffer(queue, buffer, 1, flags, at, size, 0, 0, 0, &status)
#define MAP_COLUMNS(image, at, count) \
  clEnqueueMapImage(queue, image, 1, CL_MAP_WRITE, SIZES(at, 0, 0), SIZES(count, 8, 1), &(size_t){0}, 0, 0, 0, 0, &status)

SCENARIO(overlapping_maps) {
  cl_mem buffer = buffer_of(512, NULL), image = image_in(context, CL_R);
  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, SIZES(128, 256), NULL);
  void *first = MAP(buffer, CL_MAP_WRITE, 0, 192);
  REFUSED(CL_INVALID_OPERATION, MAP(buffer, CL_MAP_WRITE_INVALIDATE_REGION, 191, 8)); // says: a part of this buffer that is still mapped for writing
  REFUSED(CL_INVALID_OPERATION, MAP(part, CL_MAP_WRITE, 0, 8)); // says: a related buffer
  REQUIRE(MAP(part, CL_MAP_WRITE, 64, 8));
  REFUSED(CL_INVALID_OPERATION, MAP(buffer, CL_MAP_WRITE, 196, 8)); // says: a related buffer
  OK(clReleaseMemObject(part));
  REQUIRE(MAP(buffer, CL_MAP_WRITE, 196, 8));

  REQUIRE(MAP(buffer, CL_MAP_WRITE, 0, 192) == first); // says: still mapped for writing
  OK(clEnqueueUnmapMemObject(queue, buffer, first, 0, 0, 0));
  REFUSED(CL_INVALID_OPERATION, MAP(buffer, CL_MAP_WRITE, 0, 8)); // says: still mapped for writing
  OK(clEnqueueUnmapMemObject(queue, buffer, first, 0, 0, 0));
  REQUIRE(MAP(buffer, CL_MAP_READ, 0, 8) && MAP(buffer, CL_MAP_READ, 4, 8));
  REQUIRE(MAP(buffer, CL_MAP_WRITE, 8, 8)); // says: still mapped for reading

  REQUIRE(MAP_COLUMNS(image, 0, 4) && MAP_COLUMNS(image, 4, 2));
  REFUSED(CL_INVALID_OPERATION, MAP_COLUMNS(image, 5, 3)); // says: a part of this image

  char *shared = clSVMAlloc(context, 0, 64, 0);
  for (int at = 0; at < 2; at++) OK(clEnqueueSVMMap(queue, 1, CL_MAP_WRITE, shared + at, 8, 0, 0, 0));
}

SCENARIO(linked) {
  cl_program object = program_of("kernel void k() {}");
  OK(clCompileProgram(object, 0, 0, "", 0, 0, 0, 0, 0));
  GIVES(CL_INVALID_PROGRAM_EXECUTABLE, clGetProgramInfo(object, CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT, 4, &(cl_bool){0}, 0));
  cl_program linked = clLinkProgram(context, 0, 0, "", 1, &object, 0, 0, 0);
  GIVES(CL_INVALID_OPERATION, clBuildProgram(linked, 0, 0, "", 0, 0)); // says: made by clLinkProgram
  OK(launch(clCreateKernel(linked, "k", NULL), 1));
}

SCENARIO(suggestions) {
  clGetKernelSuggestedLocalWorkSizeKHR_fn suggest = slot_after_3_0(1);
  cl_kernel kernel = kernel_of("kernel void k(int n) {}", "");
  size_t local[3];
  GIVES(CL_INVALID_KERNEL_ARGS, suggest(queue, kernel, 1, 0, SIZES(8), local)); // says: not set
  OK(clSetKernelArg(kernel, 0, 4, &(int){0}));
  GIVES(CL_INVALID_KERNEL, suggest(queue, NULL, 1, 0, SIZES(8), local)); // says: is null
  GIVES(CL_INVALID_WORK_DIMENSION, suggest(queue, kernel, 0, 0, SIZES(8), local)); // says: `work_dim` is 0
  GIVES(CL_INVALID_GLOBAL_WORK_SIZE, suggest(queue, kernel, 2, 0, SIZES(8, 0), local)); // says: has a 0
  GIVES(CL_INVALID_GLOBAL_WORK_SIZE, suggest(queue, kernel, 1, 0, NULL, local)); // says: is null
  GIVES(CL_INVALID_GLOBAL_OFFSET, suggest(queue, kernel, 1, SIZES(-1), SIZES(8), local)); // says: overflows
  GIVES(CL_INVALID_VALUE, suggest(queue, kernel, 1, 0, SIZES(8), NULL)); // says: `suggested_local_work_size` is null
}

SCENARIO(unknown_slots) {
  for (int distance = 2; distance < 800; distance += 7) {
    cl_int (*function)(cl_command_queue) = slot_after_3_0(distance);
    GIVES(CL_INVALID_OPERATION, function(queue)); // says: newer than OpenCL 3.1
  }
}
