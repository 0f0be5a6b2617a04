/* Chooses each call's route: which calls can do without a round trip, and on what conditions.
 * A call that misses any condition goes by the socket, where the device explains any mistake. */
#include <string.h>

#include "shim.h"

enum { KEPT_SETTINGS = 4096 };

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
  bool is_commands_event = entry->takes_event && slot->owner;
  bool permitted = is_commands_event || permit_for(entry, arguments);
  if (entry->shortcut == SHORTCUT_RETAIN)
    return permitted && count_reference(slot, 1, 1) ? BY_RING : BY_SOCKET;
  return count_reference(slot, -1, is_commands_event ? 1 : 2) && permitted ? BY_RING : BY_SOCKET;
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

static Route route_transfer(const Entry *entry, const uint64_t *arguments, Copy *copy) {
  uint64_t offset = arguments[TRANSFER_OFFSET], size = arguments[TRANSFER_SIZE];
  uint64_t pointer = arguments[TRANSFER_POINTER];
  Answer answer;
  if (!permit_answer(entry, arguments, &answer)) return BY_SOCKET;
  Window window;
  memcpy(&window, answer.bytes, sizeof window);
  if (!size || size > LONGEST_OWN_COPY || size > window.size || offset > window.size - size ||
      !pointer || pointer + size < pointer)
    return BY_SOCKET;
  void *buffer = (void *)(window.address + offset), *host = (void *)pointer;
  *copy = entry->shortcut == SHORTCUT_READ ? (Copy){host, buffer, size} : (Copy){buffer, host, size};
  return BY_RING_WHEN_IDLE;
}

static Route route_query(const Entry *entry, const uint64_t *arguments) {
  const uint64_t *last = arguments + entry->argument_count - 1;
  void *value = (void *)last[-1], *size = (void *)last[0];
  uint64_t room = last[-2];
  Answer answer;
  if (!permit_answer(entry, arguments, &answer) || (value && room < answer.size)) return BY_SOCKET;
  if (value) memcpy(value, answer.bytes, answer.size);
  if (size) memcpy(size, &answer.size, sizeof answer.size);
  return ANSWERED;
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
    case SHORTCUT_QUERY: return route_query(entry, arguments);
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
