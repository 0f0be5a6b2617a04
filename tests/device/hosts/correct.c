/* Valid programs that check their own results. */
#include <stdatomic.h>

#include "host.h"

SCENARIO(rectangles) {
  unsigned char grid[4][6][8], part[2][3][4], back[4][6][8];
  for (size_t i = 0; i < sizeof grid; i++) ((unsigned char *)grid)[i] = i;
  cl_mem buffer = buffer_of(sizeof grid, grid), small = buffer_of(sizeof part, NULL);
  const size_t *at = SIZES(2, 1, 1), *zero = SIZES(0, 0, 0), *region = SIZES(4, 3, 2);
  OK(clEnqueueCopyBufferRect(queue, buffer, small, at, zero, region, 8, 48, 0, 0, 0, NULL, NULL));
  OK(clEnqueueReadBuffer(queue, small, CL_TRUE, 0, sizeof part, part, 0, NULL, NULL));
  REQUIRE(part[0][0][0] == grid[1][1][2] && part[1][2][3] == grid[2][3][5]);
  OK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, zero, zero, region, 8, 48, 0, 0, part, 0,
                              NULL, NULL));
  memset(back, 255, sizeof back);
  OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, at, region, 8, 48, 8, 48, back, 0, NULL,
                             NULL));
  REQUIRE(back[2][3][5] == grid[2][3][5] && back[2][3][6] == 255 && back[0][0][0] == 255);
  /* The two halves of each row interleave, but do not overlap. */
  OK(clEnqueueCopyBufferRect(queue, buffer, buffer, zero, SIZES(4, 0, 0), SIZES(4, 6, 4), 8, 48, 8,
                             48, 0, NULL, NULL));
  OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof back, back, 0, NULL, NULL));
  REQUIRE(back[3][5][7] == grid[3][5][3]);
}

SCENARIO(fills_and_sub_buffers) {
  enum { INTS = 1 << 20 };
  cl_mem buffer = buffer_of(4 * INTS, NULL);
  int pair[] = {7, 9};
  OK(clEnqueueFillBuffer(queue, buffer, pair, sizeof pair, 0, 4 * INTS, 0, NULL, NULL));
  pair[0] = 0; /* The pattern was copied. */
  cl_buffer_region region = {1024, 64};
  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
  OK(launch(adder(part, 100), 16));
  REQUIRE(int_at(buffer, 255) == 9 && int_at(buffer, 256) == 107 && int_at(buffer, 272) == 7);
  REQUIRE(int_at(buffer, INTS - 1) == 9);
  OK(clReleaseMemObject(buffer));
  REQUIRE(int_at(part, 15) == 109);
}

SCENARIO(maps) {
  cl_mem buffer = buffer_of(64, NULL);
  int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, 64, 0,
                                   NULL, NULL, NULL);
  for (int i = 0; i < 16; i++) mapped[i] = i;
  OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  OK(launch(adder(buffer, 5), 16));
  mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 8, 8, 0, NULL, NULL, NULL);
  cl_uint count;
  OK(clGetMemObjectInfo(buffer, CL_MEM_MAP_COUNT, sizeof count, &count, NULL));
  REQUIRE(count == 1 && mapped[0] == 7 && mapped[1] == 8);
}

SCENARIO(host_pointers) {
  static const int constants[16] __attribute__((aligned(128))) = {1, 2, 3};
  static int data[16] __attribute__((aligned(128)));
  cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof data, data, NULL);
  cl_mem source = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 64, (void *)constants, NULL);
  cl_kernel kernel =
      kernel_of("kernel void k(global int *a, global int *b) { a[2] += b[2]; }", NULL);
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  OK(clSetKernelArg(kernel, 1, sizeof source, &source));
  data[2] = 40; /* without a map, as programs for CPUs do */
  OK(launch(kernel, 1));
  OK(clFinish(queue));
  REQUIRE(data[2] == 43);
  int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 8, 4, 0, NULL, NULL, NULL);
  REQUIRE(mapped == data + 2);
  *mapped = 50;
  OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  OK(launch(kernel, 1));
  REQUIRE(int_at(buffer, 2) == 53);
}

SCENARIO(a_launch_starts_with_no_further_call) {
  int zero = 0;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, &zero, 0);
  volatile int *word = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, 0, 0, NULL);
  cl_kernel kernel = adder(buffer, 1);
  for (int round = 1; round <= 3; round++) {
    usleep(150000); /* long enough for the device to fall asleep */
    OK(launch(kernel, 1));
    for (int waited = 0; *word != round; waited++, usleep(1000)) REQUIRE(waited < 60000);
  }
}

SCENARIO(transfers_wait_for_user_events) {
  int data = 1, back = 0;
  cl_mem buffer = buffer_of(4, NULL);
  cl_event gate = clCreateUserEvent(context, NULL), read;
  OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4, &data, 1, &gate, NULL));
  OK(launch(adder(buffer, 10), 1));
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &back, 0, NULL, &read));
  OK(clReleaseMemObject(buffer));
  OK(clFlush(queue));
  REQUIRE(status_of(read) > CL_RUNNING);
  data = 2;
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  while (status_of(read) != CL_COMPLETE) usleep(100);
  REQUIRE(back == 12);
}

SCENARIO(queues_in_and_out_of_order) {
  cl_command_queue loose =
      clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
  int one = 1, two = 2, back = 0;
  cl_mem buffer = buffer_of(8, NULL);
  cl_event gate = clCreateUserEvent(context, NULL), held, passed, marker;
  OK(clEnqueueFillBuffer(loose, buffer, &one, 4, 0, 4, 1, &gate, &held));
  OK(clEnqueueFillBuffer(loose, buffer, &two, 4, 4, 4, 0, NULL, &passed));
  OK(clWaitForEvents(1, &passed));
  OK(clEnqueueBarrierWithWaitList(loose, 0, NULL, NULL));
  OK(clEnqueueCopyBuffer(loose, buffer, buffer, 0, 4, 4, 0, NULL, NULL));
  OK(clEnqueueMarkerWithWaitList(loose, 0, NULL, &marker));
  OK(clFlush(loose));
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 4, 4, &back, 1, &marker, NULL));
  REQUIRE(status_of(held) > CL_RUNNING && status_of(marker) > CL_RUNNING);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(queue));
  REQUIRE(back == 1);
}

static atomic_int calls;

static void on_complete(cl_event event, cl_int state, void *next) {
  REQUIRE(state == CL_COMPLETE);
  OK(clSetUserEventStatus(next, CL_COMPLETE));
}

static void on_destroy(cl_mem memory, void *order) { REQUIRE(calls++ == (long)order); }

static void on_build(cl_program program, void *data) {
  cl_build_status state;
  OK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_STATUS, sizeof state, &state, NULL));
  *(atomic_int *)data = state == CL_BUILD_SUCCESS;
}

SCENARIO(callbacks) {
  cl_event gate = clCreateUserEvent(context, NULL), next = clCreateUserEvent(context, NULL), marker;
  OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
  OK(clSetEventCallback(marker, CL_COMPLETE, on_complete, next));
  OK(clReleaseEvent(marker));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  while (status_of(next) != CL_COMPLETE) usleep(100);

  cl_mem buffer = buffer_of(4, NULL);
  OK(clSetMemObjectDestructorCallback(buffer, on_destroy, (void *)1));
  OK(clSetMemObjectDestructorCallback(buffer, on_destroy, (void *)0));
  OK(clReleaseMemObject(buffer));
  atomic_int built = 0;
  OK(clBuildProgram(program_of(ADD), 0, NULL, NULL, on_build, &built));
  while (calls != 2 || !built) usleep(100);
}

SCENARIO(profiling) {
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_event event;
  OK(clEnqueueTask(queue, adder(buffer_of(4, &(int){0}), 1), 0, NULL, &event));
  OK(clWaitForEvents(1, &event));
  cl_ulong times[4];
  for (int i = 0; i < 4; i++)
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + i, 8, times + i, NULL));
  REQUIRE(0 < times[0] && times[0] <= times[1] && times[1] <= times[2] && times[2] < times[3]);
}

static void *add_often(void *buffer) {
  cl_kernel kernel = adder(buffer, 0);
  for (int i = 1; i <= 200; i++) {
    OK(clSetKernelArg(kernel, 1, sizeof i, &i));
    OK(launch(kernel, 1));
    if (i % 50 == 0) REQUIRE(int_at(buffer, 0) >= i);
  }
  return NULL;
}

SCENARIO(threads_share_a_queue) {
  cl_mem buffer = buffer_of(4, &(int){0});
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT(threads); i++) pthread_create(threads + i, NULL, add_often, buffer);
  for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
  REQUIRE(int_at(buffer, 0) == 4 * 200 * 201 / 2);
}

SCENARIO(more_calls_than_the_ring_holds) {
  cl_mem buffers[] = {buffer_of(4, &(int){0}), buffer_of(4, &(int){0})};
  cl_kernel kernel = adder(buffers[0], 0);
  cl_event last = NULL, next;
  for (int i = 0; i < 10000; i++) {
    OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), buffers + i % 2));
    OK(clSetKernelArg(kernel, 1, sizeof i, &i));
    OK(clEnqueueTask(queue, kernel, last != NULL, last ? &last : NULL, &next));
    if (last) OK(clReleaseEvent(last));
    last = next;
  }
  OK(clWaitForEvents(1, &last));
  REQUIRE(int_at(buffers[0], 0) == 4999 * 5000 && int_at(buffers[1], 0) == 5000 * 5000);
}

SCENARIO(compile_link_and_binaries) {
  cl_program header = program_of("int twice(int);");
  cl_program library = program_of("int twice(int x) { return 2 * x; }");
  cl_program user = program_of("#include \"t.h\"\nkernel void k(global int *a) { *a = twice(21); }");
  OK(clCompileProgram(library, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
  OK(clCompileProgram(user, 0, NULL, NULL, 1, &header, &(const char *){"t.h"}, NULL, NULL));
  library = clLinkProgram(context, 0, NULL, "-create-library", 1, &library, NULL, NULL, NULL);
  cl_program linked = clLinkProgram(context, 0, NULL, "", 2, (cl_program[]){user, library}, 0, 0, 0);
  size_t size;
  OK(clGetProgramInfo(linked, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
  const unsigned char *binary = malloc(size);
  OK(clGetProgramInfo(linked, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
  cl_program loaded = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
  OK(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL));
  cl_kernel kernel;
  OK(clCreateKernelsInProgram(loaded, 1, &kernel, NULL));
  cl_mem buffer = buffer_of(4, NULL);
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  OK(launch(kernel, 1));
  REQUIRE(int_at(buffer, 0) == 42);
}

SCENARIO(offsets_clones_and_argument_info) {
  cl_kernel kernel = kernel_of(
      "__attribute__((reqd_work_group_size(2, 1, 1))) kernel void k(global int *restrict out) {"
      "  out[get_global_id(0)] = get_local_size(0) * 100 + get_global_offset(0); }",
      "-cl-kernel-arg-info");
  char name[16];
  OK(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof name, name, NULL));
  REQUIRE(strcmp(name, "out") == 0);
  cl_mem buffer = buffer_of(32, (int[8]){0});
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  cl_kernel clone = clCloneKernel(kernel, NULL);
  OK(clEnqueueNDRangeKernel(queue, clone, 1, SIZES(3), SIZES(4), SIZES(2), 0, NULL, NULL));
  REQUIRE(int_at(buffer, 2) == 0 && int_at(buffer, 3) == 203 && int_at(buffer, 7) == 0);
}

SCENARIO(shared_virtual_memory) {
  struct node {
    struct node *next;
    int value;
  } *first = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * sizeof *first, 0),
    *last = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 << 20, 128);
  OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, first, 2 * sizeof *first, 0, NULL, NULL));
  first[1] = (struct node){last, 1};
  OK(clEnqueueSVMUnmap(queue, first, 0, NULL, NULL));
  OK(clEnqueueSVMMemFill(queue, last, &(int){20}, 4, sizeof *last, 0, NULL, NULL));
  cl_kernel kernel = kernel_of(
      "struct node { global struct node *next; int value; };"
      "kernel void k(global struct node *n) { n->next->value += n->value; }",
      "-cl-std=CL3.0");
  OK(clSetKernelArgSVMPointer(kernel, 0, first + 1));
  OK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof last, &last));
  OK(launch(kernel, 1));
  int value;
  OK(clEnqueueSVMMemcpy(queue, CL_TRUE, &value, &last->value, sizeof value, 0, NULL, NULL));
  REQUIRE(value == 21);
  OK(clEnqueueSVMFree(queue, 1, (void *[]){last}, NULL, NULL, 0, NULL, NULL));
  OK(clFinish(queue));
  clSVMFree(context, first);
}

SCENARIO(images_of_every_type) {
  static const struct {
    cl_mem_object_type type;
    size_t size[3], at[3];
  } shapes[] = {
      {CL_MEM_OBJECT_IMAGE1D, {24, 1, 1}, {17, 0, 0}},
      {CL_MEM_OBJECT_IMAGE1D_BUFFER, {24, 1, 1}, {17, 0, 0}},
      {CL_MEM_OBJECT_IMAGE1D_ARRAY, {6, 4, 1}, {5, 2, 0}},
      {CL_MEM_OBJECT_IMAGE2D, {6, 4, 1}, {5, 2, 0}},
      {CL_MEM_OBJECT_IMAGE2D_ARRAY, {4, 3, 2}, {1, 1, 1}},
      {CL_MEM_OBJECT_IMAGE3D, {4, 3, 2}, {1, 1, 1}},
  };
  cl_image_format format = {CL_R, CL_SIGNED_INT32};
  int pixels[24];
  for (int i = 0; i < 24; i++) pixels[i] = i;
  for (size_t i = 0; i < COUNT(shapes); i++) {
    const size_t *size = shapes[i].size, *at = shapes[i].at, *zero = SIZES(0, 0, 0);
    cl_image_desc shape = {shapes[i].type, size[0], size[1], size[2], size[1 + (size[2] > 1)]};
    if (shapes[i].type == CL_MEM_OBJECT_IMAGE1D_BUFFER) shape.buffer = buffer_of(96, NULL);
    cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL), copy = buffer_of(96, 0);
    OK(clEnqueueWriteImage(queue, image, CL_FALSE, zero, size, 0, 0, pixels, 0, NULL, NULL));
    OK(clEnqueueCopyImage(queue, image, image, at, zero, SIZES(1, 1, 1), 0, NULL, NULL));
    OK(clEnqueueFillImage(queue, image, (int[4]){-5}, at, SIZES(1, 1, 1), 0, NULL, NULL));
    OK(clEnqueueCopyImageToBuffer(queue, image, copy, zero, size, 0, 0, NULL, NULL));
    REQUIRE(int_at(copy, 0) == 17 && int_at(copy, 17) == -5 && int_at(copy, 23) == 23);
  }
}

SCENARIO(a_padded_image_with_a_sampler) {
  float rows[2][4] = {{0, 10, -1, -1}, {20, 30, -1, -1}}, value;
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 2, 2, .image_row_pitch = sizeof *rows};
  cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR;
  cl_mem image = clCreateImage(context, flags, &(cl_image_format){CL_R, CL_FLOAT}, &shape, rows, 0);
  cl_sampler sampler = clCreateSampler(context, 1, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, 0);
  cl_mem out = buffer_of(4, NULL);
  cl_kernel kernel = kernel_of(
      "kernel void k(image2d_t i, sampler_t s, global float *out) {"
      "  *out = read_imagef(i, s, (float2)(0.5f)).x; }",
      NULL);
  OK(clSetKernelArg(kernel, 0, sizeof image, &image));
  OK(clSetKernelArg(kernel, 1, sizeof sampler, &sampler));
  OK(clSetKernelArg(kernel, 2, sizeof out, &out));
  OK(launch(kernel, 1));
  OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, 4, &value, 0, NULL, NULL));
  REQUIRE(value == 15);
  size_t pitch;
  void *mapped = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, SIZES(1, 1, 0),
                                   SIZES(1, 1, 1), &pitch, NULL, 0, NULL, NULL, NULL);
  REQUIRE(mapped == &rows[1][1] && pitch == sizeof *rows);
}

SCENARIO(an_object_outlives_its_last_reference_while_held) {
  cl_context found;
  OK(clReleaseContext(context));
  OK(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof found, &found, NULL));
  OK(clRetainContext(found));
  REQUIRE(int_at(buffer_of(4, &(int){3}), 0) == 3);
}

SCENARIO(questions_whose_answer_is_no) {
  cl_uint count;
  char value[8];
  GIVES(CL_DEVICE_NOT_FOUND, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 0, NULL, &count));
  GIVES(CL_INVALID_VALUE, clGetDeviceInfo(device, 0x4003, sizeof value, value, NULL));
}

static void free_them(cl_command_queue from, cl_uint count, void **pointers, void *done) {
  usleep(200000);
  clSVMFree(context, pointers[0]);
  *(atomic_int *)done = count;
}

SCENARIO(a_buffer_over_shared_virtual_memory) {
  int *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 256, 0);
  OK(clEnqueueSVMMemFill(queue, shared, &(int){4}, 4, 256, 0, NULL, NULL));
  cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 256, shared, NULL);
  OK(launch(adder(buffer, 1), 64));
  OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, 256, 0, NULL, NULL));
  REQUIRE(shared[63] == 5);
  OK(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
  OK(clReleaseMemObject(buffer));
  atomic_int done = 0;
  void *list[] = {shared};
  OK(clEnqueueSVMFree(queue, 1, list, free_them, &done, 0, NULL, NULL));
  OK(clFinish(queue));
  REQUIRE(done);
}

SCENARIO(the_suggested_local_size_is_the_one_that_a_launch_gets) {
  clGetKernelSuggestedLocalWorkSizeKHR_fn ways[] = {
      slot_after_3_0(1),
      clGetExtensionFunctionAddressForPlatform(platform, "clGetKernelSuggestedLocalWorkSizeKHR")};
#define SIZES_KERNEL                                                      \
  "kernel void k(global int *a) {"                                        \
  "  if (get_global_id(0) + get_global_id(1) == 0)"                       \
  "    a[0] = get_local_size(0), a[1] = get_local_size(1); }"
  const char *sources[] = {SIZES_KERNEL,
                           "__attribute__((reqd_work_group_size(5, 2, 1))) " SIZES_KERNEL};
  cl_mem buffer = buffer_of(8, NULL);
  for (int i = 0; i < 2; i++) {
    cl_kernel kernel = kernel_of(sources[i], "");
    size_t global[] = {30, 100}, local[] = {0, 0, 7};
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(ways[i](queue, kernel, 2, NULL, global, local));
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, NULL, 0, NULL, NULL));
    REQUIRE(int_at(buffer, 0) == local[0] && int_at(buffer, 1) == local[1] && local[2] == 7);
  }
}

/* Each sub-group waits for the one after it, so they must end in the reverse of their order. */
SCENARIO(sub_groups_make_independent_progress) {
  cl_bool promised;
  OK(clGetDeviceInfo(device, CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, 4, &promised, NULL));
  REQUIRE(promised);
  const char *source =
      "kernel void k(global atomic_int *turn) {"
      "  int mine = get_num_sub_groups() - 1 - get_sub_group_id();"
      "  bool leads = get_sub_group_local_id() == 0;"
      "  WAIT;"
      "  sub_group_barrier(CLK_GLOBAL_MEM_FENCE);"
      "  if (leads) atomic_fetch_add(turn, 1); }";
  const char *waits[] = {
      "-cl-std=CL3.0 -D WAIT='while (atomic_load(turn) != mine)'",
      "-cl-std=CL3.0 -D WAIT='if (leads) while (atomic_fetch_add(turn, 0) != mine)'",
      "-cl-std=CL3.0 -D WAIT='while (sub_group_any(atomic_load(turn) != mine))'",
      "-cl-std=CL3.0 -D WAIT='for (int n = 0; atomic_load(turn) != mine; n++)'",
  };
  for (size_t i = 0; i < COUNT(waits); i++) {
    cl_mem turn = buffer_of(4, &(int){0});
    cl_kernel kernel = kernel_of(source, waits[i]);
    OK(clSetKernelArg(kernel, 0, sizeof turn, &turn));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(128), SIZES(128), 0, NULL, NULL));
    REQUIRE(int_at(turn, 0) == 4);
  }
}

SCENARIO(srgb_writes_come_with_their_extension) {
  char names[4096];
  OK(clGetPlatformInfo(platform, CL_PLATFORM_EXTENSIONS, sizeof names, names, NULL));
  REQUIRE(strstr(names, "cl_khr_srgb_image_writes"));
  cl_kernel kernel = kernel_of(
      "#pragma OPENCL EXTENSION cl_khr_srgb_image_writes : enable\n"
      "kernel void k(write_only image2d_t i) {"
      "  write_imagef(i, (int2)0, (float4)0.2f * cl_khr_srgb_image_writes); }",
      "-Werror -cl-std=CL3.0");
  cl_image_format format = {CL_sRGBA, CL_UNORM_INT8};
  cl_mem image = clCreateImage2D(context, CL_MEM_WRITE_ONLY, &format, 1, 1, 0, NULL, NULL);
  unsigned char pixel[4];
  OK(clSetKernelArg(kernel, 0, sizeof image, &image));
  OK(launch(kernel, 1));
  OK(clEnqueueReadImage(queue, image, 1, SIZES(0, 0, 0), SIZES(1, 1, 1), 0, 0, pixel, 0, 0, NULL));
  REQUIRE(pixel[0] == 124 && pixel[3] == 51);
}

SCENARIO(uneven_groups_and_sub_groups) {
  cl_kernel kernel = kernel_of(
      "kernel void k(global int *a) {"
      "  a[get_global_id(0)] = get_local_size(0) * 100 + get_num_sub_groups(); }",
      "-cl-std=CL2.0");
  cl_mem buffer = buffer_of(400, NULL);
  size_t count;
  OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  OK(clGetKernelSubGroupInfo(kernel, NULL, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 8, SIZES(70), 8,
                             &count, NULL));
  OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(100), SIZES(70), 0, NULL, NULL));
  REQUIRE(count == 3 && int_at(buffer, 69) == 7003 && int_at(buffer, 99) == 3001);
}
