/* Loops of small calls, which the shim and the fast path come to serve without Python.
 *
 * Each scenario repeats a step until it needs no round trip, and then does something that must end
 * a shortcut. The last line of its output is the count of its launches. */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "host.h"

static __thread long round_trips;
static int launches;

/* The shim begins each round trip with this, and gets ours in the place of the C library's. */
ssize_t send(int socket, const void *data, size_t size, int flags) {
  round_trips++;
  return syscall(SYS_sendto, socket, data, size, flags, NULL, 0);
}

#define UNTIL_FAST(...)                                               \
  for (int step = 0, quiet = 0; quiet < 50; step++) {                 \
    long before = round_trips;                                        \
    REQUIRE(step < 20000);                                            \
    __VA_ARGS__;                                                      \
    quiet = round_trips == before ? quiet + 1 : 0;                    \
  }

#define SET(kernel, index, type, value) \
  OK(clSetKernelArg(kernel, index, sizeof(type), &(type){value}))

static cl_int enqueue(cl_kernel kernel, size_t size, const size_t *group, cl_event *event) {
  cl_int result = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, group, 0, NULL, event);
  if (result == CL_SUCCESS) __atomic_add_fetch(&launches, 1, __ATOMIC_RELAXED);
  return result;
}

static void run(cl_kernel kernel, size_t size) {
  OK(enqueue(kernel, size, NULL, NULL));
  OK(clFinish(queue));
}

__attribute__((destructor)) static void print_launches(void) { printf("%d\n", launches); }

static cl_mem zeros(size_t count) {
  cl_mem buffer = buffer_of(4 * count, NULL);
  OK(clEnqueueFillBuffer(queue, buffer, &(int){0}, 4, 0, 4 * count, 0, NULL, NULL));
  return buffer;
}

static cl_kernel kernel_on(cl_mem buffer, const char *source) {
  cl_kernel kernel = kernel_of(source, NULL);
  SET(kernel, 0, cl_mem, buffer);
  SET(kernel, 1, int, 0);
  return kernel;
}

static cl_int read_int(cl_mem buffer, size_t offset, int *value) {
  return clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, 4, value, 0, NULL, NULL);
}

/* ---- Correct programs */

SCENARIO(swaps_buffers_and_changes_sizes) {
  cl_mem buffers[] = {zeros(4096), zeros(4096)};
  cl_kernel kernel = kernel_of(
      "kernel void k(global int *out, global int *in, int n, local int *shared) {"
      "  int i = get_global_id(0), own = get_local_id(0), last = get_local_size(0) - 1;"
      "  shared[own] = in[0] + n;"
      "  barrier(CLK_LOCAL_MEM_FENCE);"
      "  out[i] = i ? 1000 * get_global_size(0) + last : shared[last];"
      "}",
      NULL);
  int total = 0, turn = 0;
  UNTIL_FAST({
    size_t size = 2 + turn * 37 % 700, group = size < 256 ? size : 256;
    while (size % group) group--;
    SET(kernel, 0, cl_mem, buffers[turn % 2]);
    SET(kernel, 1, cl_mem, buffers[1 - turn % 2]);
    SET(kernel, 2, int, step);
    OK(clSetKernelArg(kernel, 3, 1024 << turn % 3, NULL));
    OK(enqueue(kernel, size, NULL, NULL));
    REQUIRE(int_at(buffers[turn % 2], 0) == (total += step));
    REQUIRE(int_at(buffers[turn++ % 2], size - 1) == (int)(1000 * size + group - 1));
  })
}

SCENARIO(grids_with_offsets) {
  cl_mem buffer = zeros(2);
  cl_kernel kernel = kernel_on(buffer,
                               "kernel void k(global int *a, int n) {"
                               "  atomic_inc(a); atomic_max(a + 1, get_global_id(1)); }");
  int total = 0;
  UNTIL_FAST({
    size_t rows = 2 + step % 5 * 2;
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, SIZES(0, 10 * step), SIZES(8, rows), SIZES(4, 2), 0,
                              NULL, NULL));
    launches++;
    REQUIRE(int_at(buffer, 0) == (total += 8 * rows));
    REQUIRE(int_at(buffer, 1) == (int)(10 * step + rows - 1));
  })
}

/* The buffer is large, so the first launch gets code that is specialised to its integer. */
SCENARIO(changes_an_assumed_argument) {
  cl_mem buffer = zeros(1 << 18);
  cl_kernel kernel =
      kernel_on(buffer, "kernel void k(global int *a, int n) { a[n + get_global_id(0)] += 1; }");
  UNTIL_FAST(run(kernel, 4));
  SET(kernel, 1, int, (1 << 18) - 3);
  run(kernel, 4);
}

SCENARIO(transfers) {
  cl_mem a = zeros(20001), b = zeros(20001);
  UNTIL_FAST({
    int value = step + 1, got[2];
    OK(clEnqueueWriteBuffer(queue, a, CL_FALSE, 4 * step, 4, &value, 0, NULL, NULL));
    OK(clEnqueueFillBuffer(queue, a, &(int){-step}, 4, 4 * step + 4, 4, 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(queue, a, b, 4 * step, 4 * step, 8, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(queue, b, CL_FALSE, 4 * step, 8, got, 0, NULL, NULL));
    OK(clFinish(queue));
    REQUIRE(got[0] == value && got[1] == -step);
  })
}

static void CL_CALLBACK set_flag(cl_event event, cl_int state, void *flag) {
  __atomic_store_n((int *)flag, 1, __ATOMIC_SEQ_CST);
}

static cl_ulong time_of(cl_event event, cl_profiling_info name) {
  cl_ulong time;
  OK(clGetEventProfilingInfo(event, name, sizeof time, &time, NULL));
  return time;
}

SCENARIO(events) {
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_kernel kernel = adder(zeros(4), 1);
  cl_event event, last;
  OK(enqueue(kernel, 4, NULL, &last));
  UNTIL_FAST({
    OK(enqueue(kernel, 4, NULL, &event));
    OK(clRetainEvent(event));
    OK(clFlush(queue));
    while (step % 2 && status_of(event) != CL_COMPLETE) continue;
    OK(clWaitForEvents(1, &event));
    REQUIRE(time_of(last, CL_PROFILING_COMMAND_END) <= time_of(event, CL_PROFILING_COMMAND_START));
    REQUIRE(time_of(event, CL_PROFILING_COMMAND_START) < time_of(event, CL_PROFILING_COMMAND_END));
    OK(clReleaseEvent(last));
    OK(clReleaseEvent(last = event));
  })
  cl_ulong end = time_of(last, CL_PROFILING_COMMAND_END);
  cl_uint value;
  OK(clGetEventInfo(last, CL_EVENT_REFERENCE_COUNT, sizeof value, &value, NULL));
  REQUIRE(value == 1);
  OK(clGetEventInfo(last, CL_EVENT_COMMAND_TYPE, sizeof value, &value, NULL));
  REQUIRE(value == CL_COMMAND_NDRANGE_KERNEL && time_of(last, CL_PROFILING_COMMAND_END) == end);
  int was_called = 0;
  OK(clSetEventCallback(last, CL_COMPLETE, set_flag, &was_called));
  while (!__atomic_load_n(&was_called, __ATOMIC_SEQ_CST)) continue;
}

/* The event is from before the fast path opened. Waiting for it orders no later launch. */
SCENARIO(waits_for_an_old_event) {
  cl_mem buffer = zeros(4);
  cl_kernel kernel = adder(buffer, 1);
  cl_event old;
  OK(enqueue(kernel, 4, NULL, &old));
  UNTIL_FAST(OK(enqueue(kernel, 4, NULL, NULL)); OK(clWaitForEvents(1, &old)); OK(clFinish(queue)))
  OK(enqueue(kernel, 4, NULL, NULL));
  OK(clWaitForEvents(1, &old));
  queue = clCreateCommandQueue(context, device, 0, NULL);
  int_at(buffer, 0);
}

SCENARIO(a_user_event_holds_commands_back) {
  cl_mem buffer = zeros(4);
  cl_kernel kernel = adder(buffer, 1);
  UNTIL_FAST(run(kernel, 4); REQUIRE(int_at(buffer, 0) == launches));
  cl_event gate = clCreateUserEvent(context, NULL), event;
  int value = -1;
  OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
  OK(enqueue(kernel, 4, NULL, &event));
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &value, 0, NULL, NULL));
  REQUIRE(status_of(event) > CL_COMPLETE && value == -1);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clFinish(queue));
  REQUIRE(value == launches);
}

static cl_uint references_of(cl_mem buffer) {
  cl_uint count;
  OK(clGetMemObjectInfo(buffer, CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
  return count;
}

static void CL_CALLBACK note_destruction(cl_mem buffer, void *flag) { set_flag(NULL, 0, flag); }

SCENARIO(retains_and_releases) {
  cl_mem buffer = zeros(4);
  cl_kernel kernel = adder(buffer, 1);
  int is_destroyed = 0, extra = 0;
  OK(clSetMemObjectDestructorCallback(buffer, note_destruction, &is_destroyed));
  UNTIL_FAST({
    OK(clRetainMemObject(buffer));
    OK(clRetainMemObject(buffer));
    run(kernel, 4);
    OK(clReleaseMemObject(buffer));
    extra++;
  })
  REQUIRE(references_of(buffer) == 1u + extra);
  while (extra--) OK(clReleaseMemObject(buffer));
  REQUIRE(references_of(buffer) == 1 && !is_destroyed);
  OK(clReleaseMemObject(buffer));
  while (!__atomic_load_n(&is_destroyed, __ATOMIC_SEQ_CST)) continue;
}

SCENARIO(answers_that_change) {
  cl_kernel kernel = kernel_of("kernel void k(local int *a) {}", NULL);
  for (cl_ulong size = 4, got; size < 40; size += 4) {
    OK(clSetKernelArg(kernel, 0, size, NULL));
    OK(clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof got, &got, NULL));
    REQUIRE(got == size);
  }
}

SCENARIO(samplers) {
  float pixels[] = {1, 2};
  cl_image_format format = {CL_R, CL_FLOAT};
  cl_mem image = clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, 2, 1, 0, pixels, NULL);
  cl_mem out = zeros(1);
  cl_sampler kinds[] = {
      clCreateSampler(context, 0, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, NULL),
      clCreateSampler(context, 0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL)};
  cl_kernel kernel = kernel_of(
      "kernel void k(global int *a, read_only image2d_t image, sampler_t sampler)"
      "{ *a = read_imagef(image, sampler, (int2)(5, 0)).x; }",
      NULL);
  SET(kernel, 0, cl_mem, out);
  SET(kernel, 1, cl_mem, image);
  UNTIL_FAST({
    SET(kernel, 2, cl_sampler, kinds[step % 2]);
    OK(enqueue(kernel, 1, NULL, NULL));
    REQUIRE(int_at(out, 0) == step % 2 * 2);
  })
}

/* One queue is in order, so no read may see a launch half done. */
static void *add_and_read(void *buffer) {
  cl_kernel kernel = adder(buffer, 1);
  for (int step = 0, got[512]; step < 3000; step++) {
    OK(enqueue(kernel, COUNT(got), NULL, NULL));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof got, got, 0, NULL, NULL));
    REQUIRE(got[0] > step && !memcmp(got, got + 1, sizeof got - sizeof *got));
    if (step % 500 == 0) OK(clReleaseMemObject(buffer_of(4, NULL)));
  }
  return NULL;
}

SCENARIO(threads) {
  cl_mem buffer = zeros(512);
  pthread_t threads[3];
  for (size_t i = 0; i < COUNT(threads); i++)
    pthread_create(&threads[i], NULL, add_and_read, buffer);
  for (size_t i = 0; i < COUNT(threads); i++) pthread_join(threads[i], NULL);
  REQUIRE(int_at(buffer, 0) == launches);
}

SCENARIO(more_events_than_the_fast_path_keeps) {
  cl_mem buffer = zeros(4);
  cl_kernel kernel = adder(buffer, 1);
  UNTIL_FAST(run(kernel, 4));
  static cl_event made[40000];
  for (size_t i = 0; i < COUNT(made); i++) OK(enqueue(kernel, 4, NULL, &made[i]));
  OK(clWaitForEvents(COUNT(made), made));
  for (size_t i = 0; i < COUNT(made); i++) OK(clReleaseEvent(made[i]));
  REQUIRE(int_at(buffer, 0) == launches);
}

SCENARIO(exits_without_waiting) {
  cl_kernel kernel = adder(zeros(4), 1);
  UNTIL_FAST(run(kernel, 4));
  for (int i = 0; i < 1000; i++) OK(enqueue(kernel, 4, NULL, NULL));
}

/* Only the host can end the last launch, and it needs calls for that. */
SCENARIO(a_launch_waits_for_the_host) {
  cl_mem flag = zeros(1);
  cl_kernel kernel = kernel_on(
      flag, "kernel void k(volatile global int *a, int n) { while (n && !atomic_or(a, 0)); }");
  cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
  cl_event event;
  UNTIL_FAST({
    OK(clEnqueueWriteBuffer(other, flag, CL_TRUE, 0, 4, &(int){0}, 0, NULL, NULL));
    OK(enqueue(kernel, 1, NULL, &event));
    OK(clWaitForEvents(1, &event));
  })
  SET(kernel, 1, int, 1);
  OK(enqueue(kernel, 1, NULL, &event));
  REQUIRE(status_of(event) > CL_COMPLETE);
  OK(clEnqueueWriteBuffer(other, flag, CL_TRUE, 0, 4, &(int){1}, 0, NULL, NULL));
  OK(clWaitForEvents(1, &event));
}

SCENARIO(prints) {
  cl_kernel kernel =
      kernel_on(zeros(1), "kernel void k(global int *a, int n) { if (n) printf(\"%d\\n\", n); }");
  for (int turn = 1; turn <= 2; turn++) {
    SET(kernel, 1, int, 0);
    UNTIL_FAST(run(kernel, 1));
    SET(kernel, 1, int, turn);
    run(kernel, 1);
    puts("host");
  }
}

/* ---- Mistakes */

#define INDEXED "kernel void k(global int *a, int n) { a[n + get_global_id(0)] += 1; }"

SCENARIO(one_launch_overruns) {
  cl_mem buffer = zeros(8);
  cl_kernel kernel = kernel_on(buffer, INDEXED);
  for (int step = 1; step <= 3000; step++) {
    SET(kernel, 1, int, step == 2500 ? 5 : 0);
    OK(enqueue(kernel, 4, NULL, NULL));
    if (step % 10 == 0) int_at(buffer, 0);
  }
  REQUIRE(int_at(buffer, 0) == 2999);
}

SCENARIO(races_at_last) {
  cl_kernel kernel = kernel_on(
      zeros(8), "kernel void k(global int *a, int n) {"
                "  a[get_global_id(0) >> n] = get_global_id(0); }");
  UNTIL_FAST(run(kernel, 4));
  SET(kernel, 1, int, 1);
  run(kernel, 4);
}

SCENARIO(never_ends) {
  cl_kernel kernel =
      kernel_on(zeros(1), "kernel void k(volatile global int *a, int n) { while (n > *a); }");
  cl_event event;
  UNTIL_FAST(OK(enqueue(kernel, 1, NULL, &event)); OK(clWaitForEvents(1, &event)));
  SET(kernel, 1, int, 1);
  OK(enqueue(kernel, 1, NULL, &event));
  while (status_of(event) > CL_RUNNING) continue;
  puts("running");
  GIVES(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &event));
  SET(kernel, 1, int, 0);
  for (int i = 0; i < 200; i++) run(kernel, 1);
  GIVES(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &event));
}

#define BRANCH "kernel void k(global int *a, int n) { if (a[n] == 7) a[0] = 1; }"

/* Each launch reads what was just written, filled or copied, and the last reads past all that. */
SCENARIO(reads_past_what_was_set) {
  cl_mem buffer = buffer_of(4 * 60001, NULL), source = zeros(1);
  cl_kernel kernel = kernel_on(buffer, BRANCH);
  int end = 0;
  UNTIL_FAST({
    OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 4 * end, 4, &(int){0}, 0, NULL, NULL));
    OK(clEnqueueFillBuffer(queue, buffer, &(int){0}, 4, 4 * end + 4, 4, 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(queue, source, buffer, 0, 4 * end + 8, 4, 0, NULL, NULL));
    for (int i = 0; i < 3; i++) {
      SET(kernel, 1, int, end++);
      run(kernel, 1);
    }
  })
  SET(kernel, 1, int, end);
  run(kernel, 1);
}

SCENARIO(copies_unset_bytes_in) {
  cl_mem buffer = zeros(1), source = buffer_of(8, NULL);
  cl_kernel kernel = kernel_on(buffer, BRANCH);
  OK(clEnqueueFillBuffer(queue, source, &(int){0}, 4, 0, 4, 0, NULL, NULL));
  UNTIL_FAST({
    OK(clEnqueueCopyBuffer(queue, source, buffer, 0, 0, 4, 0, NULL, NULL));
    run(kernel, 1);
  })
  OK(clEnqueueCopyBuffer(queue, source, buffer, 4, 0, 4, 0, NULL, NULL));
  run(kernel, 1);
}

SCENARIO(launches_with_a_released_buffer) {
  cl_mem whole = zeros(64);
  cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, SIZES(0, 16), NULL);
  cl_kernel kernel = adder(part, 1);
  UNTIL_FAST(run(kernel, 4));
  OK(clReleaseMemObject(part));
  run(kernel, 4);
}

SCENARIO(uses_released_handles) {
  cl_mem buffer = zeros(4);
  cl_kernel kernel = adder(buffer, 1);
  cl_event event;
  size_t size;
  int value;
  UNTIL_FAST({
    OK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    OK(enqueue(kernel, 4, NULL, &event));
    OK(read_int(buffer, 0, &value));
    OK(clReleaseEvent(event)); /* the release of the event */
  })
  GIVES(CL_INVALID_EVENT, clWaitForEvents(1, &event));
  OK(clReleaseMemObject(buffer));
  GIVES(CL_INVALID_MEM_OBJECT, clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
  GIVES(CL_INVALID_MEM_OBJECT, read_int(buffer, 0, &value));
  OK(clReleaseKernel(kernel));
  GIVES(CL_INVALID_KERNEL, enqueue(kernel, 4, NULL, &event));
}

SCENARIO(leaves_what_is_permitted) {
  cl_mem a = zeros(64), b = zeros(64);
  cl_kernel kernel = adder(a, 1);
  size_t size;
  int value = 0;
#define STEP(call) UNTIL_FAST(OK(call); run(kernel, 4))
  STEP(enqueue(kernel, 8 + step % 4 * 8, SIZES(8), NULL));
  GIVES(CL_INVALID_WORK_GROUP_SIZE, enqueue(kernel, 12, SIZES(8), NULL));
  GIVES(CL_INVALID_GLOBAL_WORK_SIZE, enqueue(kernel, -8, SIZES(8), NULL));
  STEP(read_int(a, step % 64 * 4, &value));
  GIVES(CL_INVALID_VALUE, read_int(a, 253, &value));
  GIVES(CL_INVALID_VALUE, read_int(a, -2, &value));
  GIVES(CL_INVALID_VALUE, read_int(a, 0, NULL));
  STEP(clEnqueueFillBuffer(queue, b, &value, 4, step % 64 * 4, 4, 0, NULL, NULL));
  GIVES(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, b, &value, 4, 2, 4, 0, NULL, NULL));
  GIVES(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, b, &value, 4, 256, 4, 0, NULL, NULL));
  STEP(clEnqueueCopyBuffer(queue, a, b, step % 64, 0, 8, 0, NULL, NULL));
  GIVES(CL_INVALID_VALUE, clEnqueueCopyBuffer(queue, a, b, 0, 250, 8, 0, NULL, NULL));
  STEP(clEnqueueCopyBuffer(queue, b, b, 0, 8, 8, 0, NULL, NULL));
  GIVES(CL_MEM_COPY_OVERLAP, clEnqueueCopyBuffer(queue, b, b, 0, 4, 8, 0, NULL, NULL));
  STEP(clGetMemObjectInfo(a, CL_MEM_SIZE, sizeof size, &size, NULL));
  GIVES(CL_INVALID_VALUE, clGetMemObjectInfo(a, CL_MEM_SIZE, 4, &size, NULL));
}

SCENARIO(forks) {
  cl_mem buffer = zeros(4);
  cl_kernel kernel = adder(buffer, 1);
  UNTIL_FAST(run(kernel, 4); REQUIRE(int_at(buffer, 0) == launches));
  pid_t child = fork();
  if (!child) {
    GIVES(CL_INVALID_COMMAND_QUEUE, read_int(buffer, 0, &(int){0}));
    _exit(0);
  }
  int ending;
  REQUIRE(waitpid(child, &ending, 0) == child && ending == 0);
  UNTIL_FAST(run(kernel, 4); REQUIRE(int_at(buffer, 0) == launches));
}
