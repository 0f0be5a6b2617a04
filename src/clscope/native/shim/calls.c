/* The path of every call: encode it, then post it to the ring or exchange it on the socket. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

static size_t encoded_size(const Entry *entry, const uint64_t *arguments, const Sites *sites) {
  size_t size = sizeof(CallHeader) + entry->argument_count * sizeof *arguments + sites->length;
  for (int i = 0; i < entry->array_count; i++) size += array_size(&entry->arrays[i], arguments);
  return size;
}

static void encode(void *call, CallHeader header, const Entry *entry, const uint64_t *arguments,
                   const Sites *sites) {
  uint64_t *words = mempcpy(call, &header, sizeof header);
  char *end = mempcpy(words, arguments, entry->argument_count * sizeof *arguments);
  for (int i = 0; i < entry->array_count; i++) {
    int argument = entry->arrays[i].argument;
    if (!arguments[argument]) continue;
    size_t size = array_size(&entry->arrays[i], arguments);
    end = mempcpy(end, (const void *)arguments[argument], size);
    words[argument] = size + 1;
  }
  memcpy(end, sites->text, sites->length);
}

static Result round_trip(Thread *thread, const Entry *entry, const uint64_t *arguments, Route route,
                         const void *call, size_t size) {
  Reply reply = {.permit_salt = permits_salt()};
  sensing_before_round_trip();
  ring_begin_round_trip();
  bool returned = send_all(thread->socket, call, size) && obey(thread->socket, true, &reply);
  ring_end_round_trip();
  if (!returned) {
    device_lost();
    return (Result){CL_OUT_OF_RESOURCES, NULL};
  }
  if (reply.result.status == CL_SUCCESS) shortcuts_learn(entry, arguments, route, &reply);
  return reply.result;
}

static bool post(Thread *thread, Route route, const void *call, size_t size, const Copy *copy) {
  if (route != BY_RING_WHEN_IDLE)
    return route == BY_RING && ring_post(call, size, thread->call.entry->enqueues);
  sensing_before_copy(copy->target, copy->size, copy->source, copy->size);
  bool is_served = ring_post_when_idle(call, size, copy->size ? copy : NULL);
  sensing_after_copy(copy->target, copy->size);
  if (is_served && ring_checks_host()) sensing_served_by_shim(thread);
  return is_served;
}

static Result forward_from(Thread *thread, const Entry *entry, const uint64_t *arguments,
                           void *return_address) {
  Copy copy = {0};
  Route route = route_for(entry, arguments, &copy);
  bool senses = ring_checks_host();
  if (senses) route = sensing_route(thread, entry, arguments, route);
  if (route == ANSWERED) return (Result){CL_SUCCESS, NULL};

  Slot **event = entry->enqueues ? (Slot **)arguments[entry->argument_count - 1] : NULL;
  Slot *new_handle = NULL;
  if ((event || entry->creates) && !(new_handle = handle_new()))
    return (Result){CL_OUT_OF_HOST_MEMORY, NULL};

  uint64_t site = site_identify(&thread->sites, return_address);
  if (senses && thread->sites.length) route = sensing_route_of_new_site(entry, route);
  size_t size = encoded_size(entry, arguments, &thread->sites);
  uint64_t on_stack[64];
  void *call = size <= sizeof on_stack ? on_stack : malloc(size);
  if (!call) return (Result){CL_OUT_OF_HOST_MEMORY, NULL};
  CallHeader header = {size, entry->number, thread->sites.length, site,
                       (uint64_t)new_handle};
  encode(call, header, entry, arguments, &thread->sites);
  Result result = {CL_SUCCESS, NULL};
  PresentCall outer = thread->call; /* A callback may run within a call. */
  thread->call = (PresentCall){entry, arguments, site};
  if (senses) sensing_enter_call(thread);
  if (!post(thread, route, call, size, &copy))
    result = round_trip(thread, entry, arguments, route, call, size);
  if (senses) sensing_leave_call(thread);
  thread->call = outer;
  if (call != on_stack) free(call);

  if (event && result.status == CL_SUCCESS) {
    /* A hash of the queue, never 0, marks the handle as a command's event. */
    new_handle->owner = (uint32_t)mix(0, arguments[0]) | 1;
    *event = new_handle;
  }
  return result;
}

Result forward(const Entry *entry, const uint64_t *arguments, void *return_address) {
  int programs_errno = errno;
  Thread *thread = this_thread();
  Result result = {CL_OUT_OF_RESOURCES, NULL};
  if (thread) result = forward_from(thread, entry, arguments, return_address);
  errno = programs_errno;
  return result;
}
