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

/* Programs make an event for each command, which is too many for a permit each. So the shim keeps
 * the reference counts of such events itself. Returns whether the handle is one of them and had a
 * reference, so that the retain or release cannot fail. */
static bool count_reference(uint64_t handle, int change) {
  Slot *event = handle_alive(handle);
  return event && event->owner &&
         __atomic_fetch_add(&event->references, change, __ATOMIC_RELAXED) > 0;
}

static Permission permission_of(const Entry *entry, const uint64_t *arguments) {
  if (entry->reference_change && count_reference(arguments[0], entry->reference_change))
    return PERMITTED;
  return entry->repeatable ? permission_for(entry, arguments) : NOT_PERMITTED;
}

static Result round_trip(Thread *thread, const Entry *entry, const uint64_t *arguments,
                         const void *call, size_t size) {
  Reply reply = {.permit_salt = permits_salt()};
  if (!send_all(thread->socket, call, size) || !obey(thread->socket, true, &reply)) {
    device_lost();
    return (Result){CL_OUT_OF_RESOURCES, NULL};
  }
  if (reply.permit && entry->repeatable) permit_grant(entry, arguments, &reply);
  return reply.result;
}

static Result forward_from(Thread *thread, const Entry *entry, const uint64_t *arguments,
                           void *return_address) {
  Permission permission = permission_of(entry, arguments);
  if (permission == NEEDLESS) return (Result){CL_SUCCESS, NULL};

  Slot **event = entry->enqueues ? (Slot **)arguments[entry->argument_count - 1] : NULL;
  Slot *new_handle = NULL;
  if ((event || entry->creates) && !(new_handle = handle_new()))
    return (Result){CL_OUT_OF_HOST_MEMORY, NULL};

  uint64_t site = site_identify(&thread->sites, return_address);
  size_t size = encoded_size(entry, arguments, &thread->sites);
  uint64_t on_stack[64];
  void *call = size <= sizeof on_stack ? on_stack : malloc(size);
  if (!call) return (Result){CL_OUT_OF_HOST_MEMORY, NULL};
  CallHeader header = {size, entry->number, thread->sites.length, site,
                       (uint64_t)new_handle};
  encode(call, header, entry, arguments, &thread->sites);
  Result result = {CL_SUCCESS, NULL};
  if (permission != PERMITTED || !ring_post(call, size))
    result = round_trip(thread, entry, arguments, call, size);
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
