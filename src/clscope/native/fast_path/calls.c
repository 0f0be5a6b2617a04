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
  return launch(call->header.site, call->kernel, dimensions, offset, size, group);
}

static Service enqueue_task(const clEnqueueTask_call *call) {
  return launch(call->header.site, call->kernel, 1, NULL, &(u64){1}, &(u64){1});
}

/* For a marker and a barrier. */
static Service do_nothing(const void *call) {
  (void)call;
  return SERVED;
}

/* The wait list is not looked at: all earlier commands have run, and none has ever failed. */
static Service begin_command(Command *command) {
  const cs_queue_record *queue = record_of(command->queue, CS_RECORD_KIND_QUEUE);
  if (!queue || !order_allows(command->queue, queue)) return MISSED;
  if (command->wants_event && !has_room_for_event(command->header->fresh)) return PAUSED;
  if (command->wants_event && queue->keeps_times) command->start = now();
  return SERVED;
}

static Service end_command(const Command *command, Service service) {
  if (service != SERVED) return service;
  if (command->wants_event) add_event(command);
  order_add_command(command->queue);
  if (command->blocks) order_learn(state->ticks);
  state->commands++;
  return SERVED;
}

static Service change_references(const CallHeader *call, int change) {
  u64 handle = *(const u64 *)(call + 1);
  if (count_event_reference(call, handle, change)) return SERVED;
  return journal_reference(call, handle, change);
}

static Service serve_wait(Service service) {
  state->commands += service == SERVED;
  return service;
}

static Service wait_for_events(const clWaitForEvents_call *call) {
  u64 count = call->num_events;
  if (count != (call->header.length - sizeof *call) / sizeof count) return MISSED;
  return order_wait((const u64 *)(call + 1), count);
}

#define TRANSFER(name, type, action, blocks)                                                \
  case ENTRY_##name: {                                                                      \
    const name##_call *own = (const name##_call *)call;                                     \
    Command command = {call, own->command_queue, own->event, CL_COMMAND_##type, blocks, 0}; \
    Service service = begin_command(&command);                                              \
    return service == SERVED ? end_command(&command, action(own)) : service;                \
  }
#define COMMAND(name, type, action) TRANSFER(name, type, action, false)

/* `call` lies in a buffer of the longest size, so reading past a short one is safe. */
Service serve(const CallHeader *call) {
  const u64 *first_argument = (const u64 *)(call + 1);
  switch (call->entry) {
    COMMAND(clEnqueueNDRangeKernel, NDRANGE_KERNEL, enqueue_kernel)
    COMMAND(clEnqueueTask, TASK, enqueue_task)
    TRANSFER(clEnqueueReadBuffer, READ_BUFFER, note_read, own->blocking_read)
    TRANSFER(clEnqueueWriteBuffer, WRITE_BUFFER, note_write, own->blocking_write)
    COMMAND(clEnqueueFillBuffer, FILL_BUFFER, fill_buffer)
    COMMAND(clEnqueueCopyBuffer, COPY_BUFFER, copy_buffer)
    COMMAND(clEnqueueMarkerWithWaitList, MARKER, do_nothing)
    COMMAND(clEnqueueBarrierWithWaitList, BARRIER, do_nothing)
    case ENTRY_clSetKernelArg: return set_argument((const clSetKernelArg_call *)call);
    CASE_ANY_RETAIN: return change_references(call, 1);
    CASE_ANY_RELEASE: return change_references(call, -1);
    case ENTRY_clFinish: return serve_wait(order_finish(*first_argument));
    case ENTRY_clGetEventInfo: return serve_wait(order_wait(first_argument, 1));
    case ENTRY_clWaitForEvents:
      return serve_wait(wait_for_events((const clWaitForEvents_call *)call));
    case ENTRY_clFlush: return SERVED;
    default: return MISSED;
  }
}
