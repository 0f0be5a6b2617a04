/* Decodes a call from the ring, and serves it. Every command and every wait of the host's passes
 * through `serve`, in the order in which the program made them. */
#include "fast_path.h"
#include "waiting.h"

void *record_of(u64 handle, u64 kind) {
  const cs_known *known = state->known;
  for (u64 first = 0, end = state->known_count; first < end;) {
    u64 middle = (first + end) / 2;
    if (known[middle].handle == handle)
      return known[middle].kind == kind ? known[middle].record : NULL;
    if (known[middle].handle < handle)
      first = middle + 1;
    else
      end = middle;
  }
  return NULL;
}

/* Takes a launch's next array from `*at`. `word` is its argument: see native/protocol.py. */
static bool take_sizes(const u64 **array, u64 word, u64 dimensions, const u64 **at) {
  *array = word ? *at : NULL;
  if (word) *at += dimensions;
  return !word || word == dimensions * sizeof **at + 1;
}

static Service enqueue_kernel(const clEnqueueNDRangeKernel_call *call) {
  const u64 *at = (const u64 *)(call + 1), *offset, *size, *group;
  u64 dimensions = call->work_dim;
  if (dimensions < 1 || dimensions > 3 ||
      !take_sizes(&offset, call->global_work_offset, dimensions, &at) ||
      !take_sizes(&size, call->global_work_size, dimensions, &at) ||
      !take_sizes(&group, call->local_work_size, dimensions, &at) || !size)
    return MISSED;
  return launch(call->kernel, dimensions, offset, size, group);
}

static Service enqueue_task(const clEnqueueTask_call *call) {
  return launch(call->kernel, 1, NULL, &(u64){1}, &(u64){1});
}

/* For a marker, a barrier, and a read that the shim has made. */
static Service do_nothing(const void *call) {
  (void)call;
  return SERVED;
}

/* The wait list is not looked at: all earlier commands have run, and none has ever failed. */
static Service begin_command(Command *command) {
  const cs_queue_record *queue = record_of(command->queue, CS_RECORD_KIND_QUEUE);
  if (!queue) return MISSED;
  if (command->wants_event && !has_room_for_event(command->header->fresh)) return PAUSED;
  if (command->wants_event && queue->keeps_times) command->start = now();
  return SERVED;
}

static Service end_command(const Command *command, Service service) {
  if (service != SERVED) return service;
  if (command->wants_event) add_event(command);
  state->commands++;
  return SERVED;
}

static Service change_references(const CallHeader *call, int change) {
  u64 handle = *(const u64 *)(call + 1);
  if (count_event_reference(call, handle, change)) return SERVED;
  return journal_reference(call, handle, change);
}

#define COMMAND(name, type, action)                                                   \
  case ENTRY_##name: {                                                                \
    const name##_call *own = (const name##_call *)call;                               \
    Command command = {call, own->command_queue, own->event, CL_COMMAND_##type, 0};   \
    Service service = begin_command(&command);                                        \
    return service == SERVED ? end_command(&command, action(own)) : service;          \
  }

/* `call` lies in a buffer of the longest size, so reading past a short one is safe. */
Service serve(const CallHeader *call) {
  switch (call->entry) {
    COMMAND(clEnqueueNDRangeKernel, NDRANGE_KERNEL, enqueue_kernel)
    COMMAND(clEnqueueTask, TASK, enqueue_task)
    COMMAND(clEnqueueReadBuffer, READ_BUFFER, do_nothing)
    COMMAND(clEnqueueWriteBuffer, WRITE_BUFFER, note_write)
    COMMAND(clEnqueueFillBuffer, FILL_BUFFER, fill_buffer)
    COMMAND(clEnqueueCopyBuffer, COPY_BUFFER, copy_buffer)
    COMMAND(clEnqueueMarkerWithWaitList, MARKER, do_nothing)
    COMMAND(clEnqueueBarrierWithWaitList, BARRIER, do_nothing)
    case ENTRY_clSetKernelArg: return set_argument((const clSetKernelArg_call *)call);
    CASE_ANY_RETAIN: return change_references(call, 1);
    CASE_ANY_RELEASE: return change_references(call, -1);
    case ENTRY_clFinish:
    case ENTRY_clGetEventInfo:
    case ENTRY_clWaitForEvents: state->commands++; return SERVED;
    case ENTRY_clFlush: return SERVED;
    default: return MISSED;
  }
}
