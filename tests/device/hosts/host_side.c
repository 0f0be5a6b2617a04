/* Mistakes on the host's side, and correct programs that look like them. A comment names the kind
 * of finding that its line must be a party to; a scenario without one must have no finding. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "host.h"

enum { N = 1024, BYTES = N * sizeof(int) };

static const char *SOURCE =
    "kernel void fill(global int *a, int n) { a[get_global_id(0)] = n; }\n"
    "kernel void add(global int *a, int n) { a[get_global_id(0)] += n; }\n"
    "kernel void alternate(global int *a, int n) { a[2 * get_global_id(0) + n] = 1; }\n"
    "kernel void count(global int *a, int n) { atomic_add(a, n); }\n"
    "kernel void once(global int *a, int n) { int i = get_global_id(0); if (!a[i]) a[i] = n; }\n"
    "kernel void copy(global int *a, global int *b) { a[get_global_id(0)] = b[get_global_id(0)]; }\n"
    "kernel void only(global int *restrict a, global int *restrict b)\n"
    "{ a[get_global_id(0)] = b[get_global_id(0) + 512]; }\n"
    "kernel void scale(global float *a, float x) { a[get_global_id(0)] *= x; }\n"
    "kernel void follow(global int *a, global ulong *b) { *a = *(global int *)*b; }\n"
    "kernel void sum3(global float3 *a, int n) { a[0].x += a[1].z; }\n"
    "typedef struct { char kind; int level; } Cell;\n"
    "kernel void cells(global Cell *a, int n) { a[0].level += a[1].kind; }\n"
    "kernel void paint(write_only image2d_t a, int y)\n"
    "{ write_imagei(a, (int2)(get_global_id(0), y), 1); }\n"
    "kernel void invert(write_only image2d_t a, read_only image2d_t b)\n"
    "{ write_imagei(a, (int2)(0, 0), -read_imagei(b, (int2)(1, 1))); }\n";

static cl_kernel kernel_named(const char *name) {
  static cl_program program;
  if (!program) OK(clBuildProgram(program = program_of(SOURCE), 0, NULL, NULL, NULL, NULL));
  return clCreateKernel(program, name, NULL);
}

static cl_kernel on(const char *name, cl_mem buffer) {
  cl_kernel kernel = kernel_named(name);
  if (buffer) OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  return kernel;
}

static cl_kernel with(const char *name, cl_mem buffer, int n) {
  cl_kernel kernel = on(name, buffer);
  OK(clSetKernelArg(kernel, 1, sizeof n, &n));
  return kernel;
}

static cl_kernel pair(const char *name, cl_mem first, cl_mem second) {
  cl_kernel kernel = on(name, first);
  OK(clSetKernelArg(kernel, 1, sizeof second, &second));
  return kernel;
}

static int *ints(size_t count, int value) {
  int *array = malloc(count * sizeof *array);
  for (size_t i = 0; i < count; i++) array[i] = value;
  return array;
}

static cl_mem zeros(void) { return buffer_of(BYTES, ints(N, 0)); }

static cl_mem picture(void) {
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 16, 16};
  cl_image_format format = {CL_R, CL_SIGNED_INT32};
  return clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, ints(256, 0), NULL);
}

#define QUEUE() clCreateCommandQueue(context, device, 0, NULL)
#define SHARED(array, size) clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, array, NULL)
#define RUN(q, kernel, items) \
  OK(clEnqueueNDRangeKernel(q, kernel, 1, NULL, SIZES(items), NULL, 0, NULL, NULL))
#define READ(q, from, blocks, size, to) \
  OK(clEnqueueReadBuffer(q, from, blocks, 0, size, to, 0, NULL, NULL))
#define WRITE(q, to, blocks, size, from) \
  OK(clEnqueueWriteBuffer(q, to, blocks, 0, size, from, 0, NULL, NULL))
#define MAP(buffer, blocks, flags, size) \
  clEnqueueMapBuffer(queue, buffer, blocks, flags, 0, size, 0, NULL, NULL, NULL)
#define UNMAP(buffer, pointer) OK(clEnqueueUnmapMemObject(queue, buffer, pointer, 0, NULL, NULL))

static volatile int sink;

/* Commands */

SCENARIO(queues_share_even_and_odd_words) {
  cl_mem data = zeros();
  RUN(queue, with("alternate", data, 0), N / 2);
  RUN(QUEUE(), with("alternate", data, 1), N / 2);
}

SCENARIO(queues_count_with_atomics) {
  cl_mem data = zeros();
  RUN(queue, with("count", data, 1), N);
  RUN(QUEUE(), with("count", data, 1), N);
}

SCENARIO(first_launch_changes_what_decided_its_stores) {
  cl_mem data = zeros();
  RUN(queue, with("once", data, 1), N); /* command-race */
  OK(clFlush(queue));
  READ(QUEUE(), data, CL_TRUE, 4, ints(1, 0)); /* command-race */
}

SCENARIO(launch_that_stores_nothing) {
  cl_mem data = buffer_of(BYTES, ints(N, 1));
  RUN(queue, with("once", data, 1), N);
  READ(QUEUE(), data, CL_TRUE, 4, ints(1, 0));
}

SCENARIO(queues_paint_one_row) {
  cl_mem image = picture();
  RUN(queue, with("paint", image, 3), 16); /* command-race */
  RUN(QUEUE(), with("paint", image, 4), 16);
  RUN(QUEUE(), with("paint", image, 3), 16); /* command-race */
}

SCENARIO(reads_into_one_array) {
  int *both = ints(N, 0);
  cl_command_queue other = QUEUE();
  READ(queue, zeros(), CL_FALSE, BYTES, both); /* command-race */
  READ(other, zeros(), CL_FALSE, BYTES, both); /* command-race */
  OK(clFinish(queue));
  OK(clFinish(other));
}

SCENARIO(race_after_many_launches) {
  cl_mem data = zeros();
  cl_kernel add = with("add", data, 1);
  for (int round = 0; round < 5000; round++) {
    RUN(queue, add, 8); /* command-race */
    if (round % 100 == 50) OK(clFinish(queue));
  }
  OK(clFlush(queue));
  usleep(200000);
  READ(QUEUE(), data, CL_TRUE, 4, ints(1, 0)); /* command-race */
}

SCENARIO(queues_take_turns_many_times) {
  cl_mem data = zeros();
  cl_kernel add = with("add", data, 1);
  cl_command_queue queues[] = {queue, QUEUE()};
  cl_event last = NULL;
  for (int round = 0; round < 3000; round++) {
    cl_command_queue own = queues[round / 100 % 2];
    bool by_event = round > 1500;
    if (round % 100 == 0 && !by_event) OK(clFinish(queues[own == queue]));
    cl_event before = last;
    OK(clEnqueueNDRangeKernel(own, add, 1, NULL, SIZES(8), NULL, by_event, by_event ? &before : NULL,
                              &last));
    OK(clFlush(own));
    if (before) OK(clReleaseEvent(before));
  }
  OK(clWaitForEvents(1, &last));
  REQUIRE(int_at(data, 0) == 3000);
}

/* Transfers */

SCENARIO(source_changes_in_a_late_round) {
  cl_mem data = zeros();
  int *source = ints(N, 0);
  for (int round = 0; round < 3000; round++) {
    WRITE(queue, data, CL_FALSE, BYTES, source); /* transfer-race */
    if (round == 2999) source[77]++;
    OK(clFinish(queue));
  }
}

SCENARIO(large_source_changes_in_one_place) {
  enum { MANY = 1 << 20 };
  int *source = ints(MANY, 0);
  WRITE(queue, buffer_of(4 * MANY, NULL), CL_FALSE, 4 * MANY, source); /* transfer-race */
  source[123457] = 1;
  OK(clFinish(queue));
}

SCENARIO(large_source_is_freed) {
  enum { MANY = 1 << 20 };
  int *source = ints(MANY, 0);
  WRITE(queue, buffer_of(4 * MANY, NULL), CL_FALSE, 4 * MANY, source); /* transfer-race */
  free(source);
  OK(clFinish(queue));
}

SCENARIO(result_is_summed_too_early) {
  int result[N];
  READ(queue, zeros(), CL_FALSE, BYTES, result);  /* transfer-race */
  for (int i = 0; i < N; i++) sink += result[i]; /* transfer-race */
  OK(clFinish(queue));
}

SCENARIO(result_is_used_and_never_waited_for) {
  int *result = ints(1, 0);
  READ(queue, zeros(), CL_FALSE, 4, result); /* transfer-race */
  sink = *result;                            /* transfer-race */
}

SCENARIO(wait_is_for_the_wrong_transfer) {
  cl_mem data = zeros();
  int *first = ints(N, 0), *second = ints(N, 0);
  cl_event done;
  OK(clEnqueueReadBuffer(queue, data, CL_FALSE, 0, BYTES, first, 0, NULL, &done));
  READ(queue, data, CL_FALSE, BYTES, second); /* transfer-race */
  OK(clWaitForEvents(1, &done));
  sink = first[0];
  sink = second[0]; /* transfer-race */
  OK(clFinish(queue));
}

SCENARIO(one_array_goes_out_and_comes_back) {
  cl_mem data = zeros();
  cl_kernel add = with("add", data, 1);
  int *array = ints(N, 0);
  for (int round = 0; round < 500; round++) {
    for (int trip = 0; trip < 2; trip++) {
      WRITE(queue, data, CL_FALSE, BYTES, array);
      RUN(queue, add, N);
      READ(queue, data, CL_FALSE, BYTES, array);
    }
    OK(clFinish(queue));
    REQUIRE(array[0]++ == 3 * round + 2);
  }
}

SCENARIO(pending_results_lie_end_to_end) {
  cl_mem data = zeros();
  int *results = ints(N, 0);
  for (int round = 0; round < 200; round++) {
    for (int part = 0; part < 4; part++) READ(queue, data, CL_FALSE, 64, results + 16 * part);
    OK(clFinish(queue));
  }
}

SCENARIO(unset_bytes_are_fetched_only_to_be_replaced) {
  cl_mem data = buffer_of(BYTES, NULL), pinned = buffer_of(BYTES, NULL);
  int *copy = ints(N, 0);
  READ(queue, data, CL_TRUE, BYTES, copy);
  WRITE(queue, data, CL_TRUE, BYTES, copy);
  READ(queue, data, CL_TRUE, BYTES, MAP(pinned, CL_TRUE, CL_MAP_READ, BYTES));
}

/* The same, so often that the fast path could serve the writes. */
SCENARIO(each_word_is_fetched_and_replaced) {
  int word;
  for (int round = 0; round < 16; round++) {
    cl_mem data = buffer_of(BYTES, NULL);
    for (size_t at = 0; at < 2 * sizeof word; at += sizeof word) {
      OK(clEnqueueReadBuffer(queue, data, CL_TRUE, at, sizeof word, &word, 0, NULL, NULL));
      OK(clEnqueueWriteBuffer(queue, data, CL_TRUE, at, sizeof word, &word, 0, NULL, NULL));
    }
  }
}

SCENARIO(text_beside_a_pending_result) {
  static struct {
    char text[12];
    int result[3];
    char more[12];
  } __attribute__((aligned(64))) record = {"short", {0}, "shorter"};
  char *volatile text = record.text;
  READ(queue, zeros(), CL_FALSE, sizeof record.result, record.result);
  REQUIRE(strlen(text) == 5 && !strchr(text, 'x') && strlen(text + 24) == 7);
  OK(clFinish(queue));
}

static void *finish_queue(void *unused) {
  OK(clFinish(queue));
  return unused;
}

SCENARIO(another_thread_waits) {
  int *result = ints(N, 1);
  pthread_t waiter;
  READ(queue, zeros(), CL_FALSE, BYTES, result);
  pthread_create(&waiter, NULL, finish_queue, NULL);
  pthread_join(waiter, NULL);
  REQUIRE(result[0]++ == 0);
}

/* The ends of arrays */

SCENARIO(arrays_are_too_short) {
  static int fixed[100];
  int local[100], *block = ints(100, 0), *large = ints(1 << 18, 0);
  cl_mem data = zeros(), more = buffer_of(2 << 20, ints(1 << 19, 0));
  READ(queue, data, CL_TRUE, 404, fixed);      /* host-overrun */
  READ(queue, data, CL_TRUE, 404, local);      /* host-overrun */
  READ(queue, data, CL_TRUE, 400, block + 50); /* host-overrun */
  READ(queue, more, CL_TRUE, 2 << 20, large);  /* host-overrun */
  READ(queue, data, CL_TRUE, 400, fixed);
  READ(queue, data, CL_TRUE, 200, local + 50);
  READ(queue, data, CL_TRUE, 200, block + 50);
  free(large);
  free(block);
  WRITE(queue, data, CL_TRUE, 400, block); /* host-overrun */
}

static void *overrun_in_thread(void *data) {
  READ(queue, data, CL_TRUE, BYTES, ints(100, 0)); /* host-overrun */
  return NULL;
}

SCENARIO(array_of_a_thread_is_too_short) { /* with overrun_in_thread */
  pthread_t thread;
  pthread_create(&thread, NULL, overrun_in_thread, zeros());
  pthread_join(thread, NULL);
}

SCENARIO(array_is_too_short_in_a_late_round) {
  cl_mem data = zeros();
  for (int round = 0; round < 1000; round++) {
    int *result = ints(round < 999 ? N : N / 2, 0);
    READ(queue, data, CL_TRUE, BYTES, result); /* host-overrun */
    free(result);
  }
}

/* Maps */

SCENARIO(system_call_uses_an_unmapped_pointer) {
  cl_mem data = zeros();
  int *view = MAP(data, CL_TRUE, CL_MAP_READ, BYTES), ends[2];
  UNMAP(data, view); /* unmapped-access */
  REQUIRE(!pipe(ends) && write(ends[1], view, 64) == 64);
}

SCENARIO(host_writes_through_a_map_for_reading) {
  cl_mem data = zeros();
  int *view = MAP(data, CL_TRUE, CL_MAP_READ, BYTES); /* unmapped-access */
  view[500] = 1;
  UNMAP(data, view); /* unmapped-access */
}

SCENARIO(map_for_reading_is_the_target_of_a_read) {
  cl_mem pinned = zeros();
  int *view = MAP(pinned, CL_FALSE, CL_MAP_READ, BYTES);
  READ(queue, buffer_of(BYTES, ints(N, 7)), CL_TRUE, BYTES, view);
  REQUIRE(view[9] == 7);
  UNMAP(pinned, view);
}

SCENARIO(copy_writes_a_mapped_buffer) {
  cl_mem data = zeros();
  MAP(data, CL_TRUE, CL_MAP_READ, 64); /* use-while-mapped */
  OK(clEnqueueCopyBuffer(queue, zeros(), data, 0, 64, 64, 0, NULL, NULL));
  OK(clEnqueueCopyBuffer(queue, zeros(), data, 0, 60, 64, 0, NULL, NULL)); /* use-while-mapped */
}

SCENARIO(word_is_polled) {
  cl_mem data = zeros();
  volatile int *progress = MAP(data, CL_TRUE, CL_MAP_READ, 4); /* use-while-mapped, a warning */
  RUN(queue, with("count", data, 1), N);                       /* use-while-mapped, a warning */
  OK(clFlush(queue));
  while (*progress < N) continue;
  OK(clFinish(queue));
  UNMAP(data, (void *)progress);
}

static sigjmp_buf recovery;

static void recover(int signal) { siglongjmp(recovery, signal); }

SCENARIO(program_has_its_own_faults_and_children) {
  cl_mem data = zeros();
  int *result = ints(N, 1), status;
  struct sigaction present;
  signal(SIGSEGV, recover);
  for (int round = 0; round < 50; round++) {
    int *view = MAP(data, CL_TRUE, CL_MAP_WRITE, BYTES);
    view[0] = round;
    UNMAP(data, view);
  }
  READ(queue, data, CL_FALSE, BYTES, result);
  if (!sigsetjmp(recovery, 1)) *(volatile int *)mmap(0, 1, 0, MAP_PRIVATE | MAP_ANON, -1, 0) = 1;
  REQUIRE(!sigaction(SIGSEGV, NULL, &present) && present.sa_handler == recover);
  if (!fork()) exit(0);
  REQUIRE(wait(&status) > 0 && status == 0);
  OK(clFinish(queue));
  REQUIRE(result[0] == 49);
}

/* CL_MEM_USE_HOST_PTR and SVM */

__attribute__((noinline)) static cl_mem buffer_over_local(void) {
  int local[N] = {0};
  cl_mem volatile made = SHARED(local, BYTES); /* host-pointer */
  return made;
}

SCENARIO(array_is_out_of_scope) { /* with buffer_over_local */
  cl_mem data = buffer_over_local();
  RUN(queue, with("fill", data, 1), N); /* host-pointer */
  OK(clFinish(queue));
}

SCENARIO(array_is_shared_for_reading_and_in_turn) {
  int *array = ints(N, 1);
  cl_mem first = SHARED(array, BYTES), second = SHARED(array, BYTES), result = zeros();
  RUN(queue, pair("copy", result, first), N);
  RUN(queue, pair("copy", result, second), N);
  RUN(queue, with("add", second, 1), N);
  UNMAP(second, MAP(second, CL_TRUE, CL_MAP_READ, BYTES));
  OK(clFinish(queue));
  RUN(queue, with("add", SHARED(array, BYTES), 1), N);
  OK(clFinish(queue));
}

SCENARIO(host_changes_a_part_that_the_kernel_does_not_use) {
  int *array = ints(N, 1);
  cl_mem data = SHARED(array, BYTES);
  array[N - 1] = 2;
  RUN(queue, pair("copy", zeros(), data), N / 2);
  OK(clFinish(queue));
}

SCENARIO(svm_is_read_after_its_unmap) {
  int *shared = clSVMAlloc(context, 0, BYTES, 0), *other = clSVMAlloc(context, 0, 4, 0);
  OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, other, 4, 0, NULL, NULL));
  OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared, BYTES, 0, NULL, NULL));
  shared[5] = 3;
  OK(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL)); /* unmapped-access */
  *other = 1;
  OK(clFinish(queue));
  REQUIRE(shared[5] == 3); /* unmapped-access */
  clSVMFree(context, shared);
}

SCENARIO(svm_is_the_hosts_side_of_a_transfer) {
  int *shared = clSVMAlloc(context, 0, BYTES, 0);
  cl_mem data = zeros();
  READ(queue, buffer_of(BYTES, ints(N, 4)), CL_FALSE, BYTES, shared);
  WRITE(queue, data, CL_FALSE, BYTES, shared);
  REQUIRE(int_at(data, 8) == 4);
  clSVMFree(context, shared);
}

SCENARIO(svm_is_declared) {
  int **table = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 8, 0);
  *(*table = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4, 0)) = 6;
  cl_mem result = zeros();
  cl_kernel follow = on("follow", result);
  OK(clSetKernelArgSVMPointer(follow, 1, table));
  OK(clSetKernelExecInfo(follow, CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, table));
  RUN(queue, follow, 1); /* use-after-release */
  clSVMFree(context, *table); /* use-after-release */
  REQUIRE(int_at(result, 0) == 6);
}

/* Threads, waits and flushes */

static cl_kernel shared_kernel;

static void *set_and_launch(void *data) {
  cl_command_queue own = QUEUE();
  for (int round = 0; round < 200; round++) {
    OK(clSetKernelArg(shared_kernel, 1, sizeof(int), data)); /* argument-race */
    RUN(queue, shared_kernel, 1);
    OK(clFinish(round % 2 ? own : queue));
  }
  return NULL;
}

SCENARIO(threads_share_a_kernel) { /* with set_and_launch */
  pthread_t threads[2];
  shared_kernel = with("fill", zeros(), 0);
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, set_and_launch, ints(1, i + 1));
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void *replace_default(void *unused) {
  OK(clSetKernelArg(shared_kernel, 1, sizeof(int), &(int){5}));
  RUN(queue, shared_kernel, 1);
  return unused;
}

SCENARIO(kernel_is_handed_from_thread_to_thread) {
  pthread_t thread;
  shared_kernel = with("add", zeros(), 0);
  pthread_create(&thread, NULL, replace_default, NULL);
  pthread_join(thread, NULL);
  RUN(queue, shared_kernel, 1);
}

static void *wait_for_gate(void *gate) {
  REQUIRE(clWaitForEvents(1, gate) != CL_SUCCESS); /* deadlock */
  return NULL;
}

SCENARIO(thread_is_joined_before_its_event_is_set) { /* with wait_for_gate */
  cl_event gate = clCreateUserEvent(context, NULL); /* deadlock */
  pthread_t thread;
  pthread_create(&thread, NULL, wait_for_gate, &gate);
  pthread_join(thread, NULL);
}

static void *set_after_polling(void *gate) {
  for (time_t start = time(NULL); time(NULL) < start + 2;) status_of(gate);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  return NULL;
}

SCENARIO(event_is_set_by_a_busy_thread) {
  cl_event gate = clCreateUserEvent(context, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, set_after_polling, gate);
  OK(clWaitForEvents(1, &gate));
}

static sem_t called;

static void wait_for_own_event(cl_event event, cl_int status, void *unused) {
  OK(clWaitForEvents(1, &event));
  sem_post(&called);
}

SCENARIO(callback_waits_for_what_is_complete) {
  cl_event marker;
  sem_init(&called, 0, 0);
  OK(clEnqueueMarker(queue, &marker));
  OK(clSetEventCallback(marker, CL_COMPLETE, wait_for_own_event, NULL));
  OK(clFlush(queue));
  sem_wait(&called);
}

SCENARIO(status_is_looked_at_between_commands) {
  cl_event first;
  OK(clEnqueueMarker(queue, &first));
  for (int round = 0; round < 4; round++) {
    status_of(first);
    OK(clEnqueueBarrier(queue));
  }
}

SCENARIO(status_is_looked_at_twice) {
  cl_event first;
  OK(clEnqueueMarker(queue, &first));
  status_of(first);
  status_of(first);
}

SCENARIO(other_queue_is_flushed_after_the_enqueue) {
  cl_command_queue other = QUEUE();
  cl_event first;
  OK(clEnqueueMarker(other, &first));
  OK(clEnqueueBarrierWithWaitList(queue, 1, &first, NULL));
  OK(clFlush(other));
  OK(clFinish(queue));
}

/* Types */

SCENARIO(arrays_have_other_types) {
  double *reals = calloc(N, sizeof *reals);
  float points[8][3] = {{0}}, factor = 2;
  struct __attribute__((packed)) {
    char kind;
    int level;
  } cells[8] = {{0}};
  struct {
    float x, y, z;
  } *triples = (void *)points;
  cl_mem data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, reals, NULL); /* argument-type */
  cl_kernel scale = on("scale", data);
  OK(clSetKernelArg(scale, 1, sizeof factor, &factor));
  RUN(queue, scale, N);
  data = buffer_of(sizeof cells, NULL);
  WRITE(queue, data, CL_TRUE, sizeof cells, cells); /* argument-type */
  RUN(queue, with("cells", data, 0), 1);
  triples = calloc(8, sizeof *triples);
  data = buffer_of(96, NULL);
  WRITE(queue, data, CL_TRUE, 96, triples); /* argument-type */
  RUN(queue, with("sum3", data, 0), 1);
  float *results = malloc(BYTES);
  RUN(queue, with("add", data = zeros(), 1), N);
  READ(queue, data, CL_TRUE, BYTES, results); /* argument-type */
}

SCENARIO(reals_are_only_moved_as_integers) {
  float *reals = calloc(N, sizeof *reals);
  cl_mem source = buffer_of(BYTES, reals), target = zeros();
  RUN(queue, pair("copy", target, source), N);
  READ(queue, target, CL_TRUE, BYTES, reals);
}

/* Arguments that overlap */

SCENARIO(restrict_arguments_use_different_halves) {
  cl_mem data = zeros();
  RUN(queue, pair("only", data, data), N / 2);
}

SCENARIO(restrict_arguments_meet) {
  cl_mem data = buffer_of(2 * BYTES, ints(2 * N, 0));
  RUN(queue, pair("only", data, data), N / 2 + 1); /* aliased-arguments */
}

SCENARIO(image_is_read_and_written) {
  cl_mem image = picture();
  RUN(queue, pair("invert", image, image), 1); /* aliased-arguments */
}
