/* The part of the spy that `clscope crash` adds: see native/spy/spy.h.
 *
 * P.launch has the number of the program and the name of the kernel that process P enqueued last.
 * If a wait then fails as it does after a fault on a GPU, P.0.fault has the call and its status.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spy.h"

enum {
  LAUNCH_RECORD = 512,
  OUT_OF_RESOURCES = -5,
  ERROR_FOR_EVENTS = -14,
  INVALID_COMMAND_QUEUE = -36,
  NVIDIA_ILLEGAL_ACCESS = -9999,
};

typedef int32_t Enqueue(Handle, Handle, uint32_t, void *, void *, void *, uint32_t, void *, void *);
typedef int32_t EnqueueTask(Handle, Handle, uint32_t, void *, void *);
typedef int32_t Finish(Handle);
typedef int32_t Wait(uint32_t, Handle *);
typedef int32_t Read(Handle, Handle, uint32_t, size_t, size_t, void *, uint32_t, void *, void *);
typedef void *Map(Handle, Handle, uint32_t, uint64_t, size_t, size_t, uint32_t, void *, void *,
                  int32_t *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *launch_record;
static pid_t launch_record_owner;

static void note_launch(const Runtime *runtime, Handle kernel) {
  char name[LAUNCH_RECORD - 16] = "";
  if (!kernel || kernel->dispatch != runtime->dispatch) return;
  query(SLOT_clGetKernelInfo, kernel, KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  unsigned program = program_of(runtime, kernel);

  pthread_mutex_lock(&lock);
  if (launch_record_owner != getpid()) {
    launch_record_owner = getpid();
    launch_record = map_own_file("launch", 0, LAUNCH_RECORD);
  }
  if (launch_record) snprintf(launch_record, LAUNCH_RECORD, "%u %s", program, name);
  pthread_mutex_unlock(&lock);
}

static int32_t enqueue(Handle queue, Handle kernel, uint32_t dimensions, void *offset, void *global,
                       void *local, uint32_t wait_count, void *waits, void *event) {
  note_launch(runtime_of(queue), kernel);
  return REAL(Enqueue, queue, clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global,
                                                      local, wait_count, waits, event);
}

static int32_t enqueue_task(Handle queue, Handle kernel, uint32_t wait_count, void *waits,
                            void *event) {
  note_launch(runtime_of(queue), kernel);
  return REAL(EnqueueTask, queue, clEnqueueTask)(queue, kernel, wait_count, waits, event);
}

/* A fault on a GPU raises no signal. It takes the context with it, and the next wait fails. */
static int32_t note_wait(const char *call, int32_t status) {
  static bool has_faulted;
  bool is_fault = status == OUT_OF_RESOURCES || status == INVALID_COMMAND_QUEUE ||
                  status == NVIDIA_ILLEGAL_ACCESS;
  if (is_fault && launch_record && !__atomic_exchange_n(&has_faulted, true, __ATOMIC_RELAXED)) {
    char text[64];
    save(0, "fault", text, snprintf(text, sizeof text, "%s %d", call, status));
  }
  return status;
}

static int32_t finish(Handle queue) {
  return note_wait("clFinish", REAL(Finish, queue, clFinish)(queue));
}

static int32_t wait_for_events(uint32_t count, Handle *events) {
  int32_t status = note_wait("clWaitForEvents", REAL(Wait, *events, clWaitForEvents)(count, events));
  for (uint32_t i = 0; status == ERROR_FOR_EVENTS && i < count; i++) {
    int32_t own = 0;
    query(SLOT_clGetEventInfo, events[i], EVENT_STATUS, sizeof own, &own, NULL);
    note_wait("clWaitForEvents", own);
  }
  return status;
}

static int32_t read_buffer(Handle queue, Handle buffer, uint32_t blocks, size_t offset, size_t size,
                           void *to, uint32_t wait_count, void *waits, void *event) {
  Read *real = REAL(Read, queue, clEnqueueReadBuffer);
  return note_wait("clEnqueueReadBuffer",
                   real(queue, buffer, blocks, offset, size, to, wait_count, waits, event));
}

static void *map_buffer(Handle queue, Handle buffer, uint32_t blocks, uint64_t flags, size_t offset,
                        size_t size, uint32_t wait_count, void *waits, void *event, int32_t *given) {
  int32_t own = 0, *status = given ? given : &own;
  Map *real = REAL(Map, queue, clEnqueueMapBuffer);
  void *mapped = real(queue, buffer, blocks, flags, offset, size, wait_count, waits, event, status);
  note_wait("clEnqueueMapBuffer", *status);
  return mapped;
}

void intercept_calls(Runtime *runtime) {
  patch_slot(runtime, SLOT_clEnqueueNDRangeKernel, enqueue);
  patch_slot(runtime, SLOT_clEnqueueTask, enqueue_task);
  patch_slot(runtime, SLOT_clFinish, finish);
  patch_slot(runtime, SLOT_clWaitForEvents, wait_for_events);
  patch_slot(runtime, SLOT_clEnqueueReadBuffer, read_buffer);
  patch_slot(runtime, SLOT_clEnqueueMapBuffer, map_buffer);
}
