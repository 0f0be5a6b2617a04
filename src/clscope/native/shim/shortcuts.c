/* Chooses each call's route: which calls can do without a round trip, and on what conditions.
 * A call that misses any condition goes by the socket, where the device explains any mistake. */
#include <string.h>

#include "shim.h"

enum { KEPT_SETTINGS = 4096 };
enum {
  CL_COMPLETE = 0,
  CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
  CL_PROFILING_COMMAND_QUEUED = 0x1280,
  CL_PROFILING_COMMAND_START = 0x1282,
  CL_PROFILING_COMMAND_COMPLETE = 0x1284,
};

static uint64_t last_set[KEPT_SETTINGS]; /* by kernel and argument: the last setter's hash */

static Route route_setter(const Entry *entry, const uint64_t *arguments) {
  uint64_t call = permit_for(entry, arguments);
  uint64_t *last = &last_set[mix(mix(0, arguments[0]), arguments[1]) % KEPT_SETTINGS];
  if (__atomic_exchange_n(last, call, __ATOMIC_RELAXED) == call && call) return ANSWERED;
  return call ? BY_RING : BY_SOCKET;
}

/* Adds to a count of references, unless that is below `least`. */
static bool count_reference(Slot *slot, int change, int least) {
  int count = __atomic_load_n(&slot->references, __ATOMIC_RELAXED);
  while (count >= least && !__atomic_compare_exchange_n(&slot->references, &count, count + change,
                                                        true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    continue;
  return count >= least;
}

/* The shim counts references too, and never counts more than the device does. So it knows that a
 * release cannot fail. An object's last release may run callbacks, and takes the socket; but not
 * that of a command's event, as programs make one for each command. */
static Route route_reference(const Entry *entry, const uint64_t *arguments) {
  Slot *slot = handle_alive(arguments[0]);
  if (!slot) return BY_SOCKET;
  bool needs_no_permit = entry->takes_event && slot->owner;
  bool permitted = needs_no_permit || permit_for(entry, arguments);
  if (entry->shortcut == SHORTCUT_RETAIN)
    return permitted && count_reference(slot, 1, 1) ? BY_RING : BY_SOCKET;
  return count_reference(slot, -1, needs_no_permit ? 1 : 2) && permitted ? BY_RING : BY_SOCKET;
}

/* Commands' events of one queue are always valid to wait for together. */
static bool are_of_one_queue(const Array *list, const uint64_t *arguments) {
  const uint64_t *events = (const uint64_t *)arguments[list->argument];
  size_t count = array_size(list, arguments) / sizeof *events;
  for (size_t i = 0; i < count; i++) {
    Slot *event = handle_alive(events[i]);
    if (!event || !event->owner || event->owner != ((Slot *)events[0])->owner) return false;
  }
  return count;
}

static Route route_wait(const Entry *entry, const uint64_t *arguments) {
  bool is_valid = entry->array_count ? are_of_one_queue(&entry->arrays[0], arguments)
                                     : permit_for(entry, arguments) != 0;
  return is_valid ? BY_RING_WHEN_IDLE : BY_SOCKET;
}

static bool is_inside(uint64_t offset, uint64_t size, uint64_t whole) {
  return size && size <= whole && offset <= whole - size;
}

/* Copies the call's answer, if it has one, into a record of `size` bytes. */
static bool recall(const Entry *entry, const uint64_t *arguments, void *record, size_t size) {
  Answer answer;
  if (!permit_answer(entry, arguments, &answer)) return false;
  memcpy(record, answer.bytes, size);
  return true;
}

static Route route_copy(const Entry *entry, const uint64_t *arguments) {
  uint64_t sizes[2], size = arguments[COPY_SIZE];
  bool fits = recall(entry, arguments, sizes, sizeof sizes) &&
              is_inside(arguments[COPY_SOURCE_OFFSET], size, sizes[0]) &&
              is_inside(arguments[COPY_TARGET_OFFSET], size, sizes[1]);
  return fits || permit_for(entry, arguments) ? BY_RING : BY_SOCKET;
}

static Route route_fill(const Entry *entry, const uint64_t *arguments) {
  uint64_t whole, offset = arguments[FILL_OFFSET], size = arguments[FILL_SIZE];
  bool fits = recall(entry, arguments, &whole, sizeof whole) && is_inside(offset, size, whole) &&
              (offset | size) % arguments[FILL_PATTERN_SIZE] == 0; /* a power of two */
  return fits ? BY_RING : BY_SOCKET;
}

static Route route_transfer(const Entry *entry, const uint64_t *arguments, Copy *copy) {
  uint64_t offset = arguments[TRANSFER_OFFSET], size = arguments[TRANSFER_SIZE];
  uint64_t pointer = arguments[TRANSFER_POINTER];
  Window window;
  if (!recall(entry, arguments, &window, sizeof window) || !is_inside(offset, size, window.size) ||
      size > window.longest_copy || !pointer || pointer + size < pointer)
    return BY_SOCKET;
  void *buffer = (void *)(window.address + offset), *host = (void *)pointer;
  bool reads = entry->shortcut == SHORTCUT_READ;
  *copy = (Copy){reads ? host : buffer, reads ? buffer : host, size};
  return BY_RING_WHEN_IDLE;
}

/* The last four arguments of a query. */
typedef struct {
  uint64_t name, room;
  void *value;
  uint64_t *size;
} Query;

static Query query_of(const Entry *entry, const uint64_t *arguments) {
  const uint64_t *words = arguments + entry->argument_count - 4;
  return (Query){words[0], words[1], (void *)words[2], (uint64_t *)words[3]};
}

static Route answer_with(Query query, const void *value, uint64_t size) {
  if (query.value && query.room < size) return BY_SOCKET;
  if (query.value) memcpy(query.value, value, size);
  if (query.size) *query.size = size;
  return ANSWERED;
}

static Route route_query(const Entry *entry, const uint64_t *arguments) {
  Answer answer;
  if (!permit_answer(entry, arguments, &answer)) return BY_SOCKET;
  return answer_with(query_of(entry, arguments), answer.bytes, answer.size);
}

static bool is_commands_event(uint64_t handle) {
  Slot *event = handle_alive(handle);
  return event && event->owner;
}

/* Asking for the status is a way to wait, so the device hears of it as it does of a wait. */
static Route route_status(uint64_t event, Query query, Copy *copy) {
  static const int32_t complete = CL_COMPLETE;
  if (query.name != CL_EVENT_COMMAND_EXECUTION_STATUS || !is_commands_event(event) ||
      !query.value || query.room < sizeof complete)
    return BY_SOCKET;
  if (query.size) *query.size = sizeof complete;
  *copy = (Copy){query.value, &complete, sizeof complete};
  return BY_RING_WHEN_IDLE;
}

static Route route_times(uint64_t event, Query query) {
  EventTimes times;
  if (query.name < CL_PROFILING_COMMAND_QUEUED || query.name > CL_PROFILING_COMMAND_COMPLETE ||
      !is_commands_event(event) || !ring_event_times(event, &times))
    return BY_SOCKET;
  uint64_t time = query.name < CL_PROFILING_COMMAND_START    ? times.queued
                  : query.name == CL_PROFILING_COMMAND_START ? times.start
                                                             : times.end;
  return answer_with(query, &time, sizeof time);
}

Route route_for(const Entry *entry, const uint64_t *arguments, Copy *copy) {
  switch (entry->shortcut) {
    case SHORTCUT_REPEATABLE:
    case SHORTCUT_LAUNCH: return permit_for(entry, arguments) ? BY_RING : BY_SOCKET;
    case SHORTCUT_SETTER: return route_setter(entry, arguments);
    case SHORTCUT_RETAIN:
    case SHORTCUT_RELEASE: return route_reference(entry, arguments);
    case SHORTCUT_WAIT: return route_wait(entry, arguments);
    case SHORTCUT_READ:
    case SHORTCUT_WRITE: return route_transfer(entry, arguments, copy);
    case SHORTCUT_COPY: return route_copy(entry, arguments);
    case SHORTCUT_FILL: return route_fill(entry, arguments);
    case SHORTCUT_QUERY: return route_query(entry, arguments);
    case SHORTCUT_STATUS: return route_status(arguments[0], query_of(entry, arguments), copy);
    case SHORTCUT_TIMES: return route_times(arguments[0], query_of(entry, arguments));
    default: return BY_SOCKET;
  }
}

void shortcuts_learn(const Entry *entry, const uint64_t *arguments, Route route,
                     const Reply *reply) {
  if (reply->permit && entry->shortcut) permit_grant(entry, arguments, reply);
  if (entry->shortcut == SHORTCUT_RETAIN && route == BY_SOCKET) {
    Slot *slot = handle_alive(arguments[0]);
    if (slot) count_reference(slot, 1, 1);
  }
}
