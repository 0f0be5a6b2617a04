/* A cache of calls that are known to succeed, so that they can be sent asynchronously.
 *
 * A round trip to the device costs more than a tiny launch does. So when a call succeeds, the
 * device may permit its repetition: while its handles are alive, an equal call cannot fail, and is
 * sent without waiting. A permit is a 64-bit hash in a direct-mapped table, and losing one costs
 * only a round trip. */
#include <string.h>

#include "shim.h"

enum { KEPT_PERMITS = 16384, KEPT_SETTINGS = 4096 };

static uint64_t permits[KEPT_PERMITS];
static uint64_t last_set[KEPT_SETTINGS]; /* by kernel and argument: the last setter's hash */
static uint64_t salt = 1;                /* part of every hash, so a change revokes all permits */

uint64_t permits_salt(void) { return __atomic_load_n(&salt, __ATOMIC_RELAXED); }

void permits_revoke(void) { __atomic_add_fetch(&salt, 1, __ATOMIC_RELAXED); }

size_t array_size(const Array *array, const uint64_t *arguments) {
  uint64_t count = array->count_argument < 0 ? array->bound : arguments[array->count_argument];
  return arguments[array->argument] && count <= array->bound ? count * array->element_size : 0;
}

static uint64_t word_at(const char *data, size_t size) {
  uint64_t word = 0;
  memcpy(&word, data, size < sizeof word ? size : sizeof word);
  return word;
}

/* The hash of all but the arrays' contents; 0 if the call could have no permit. */
static uint64_t shape_hash(const Entry *entry, const uint64_t *arguments, uint64_t with_salt) {
  unsigned addresses = entry->enqueues ? 1u << (entry->argument_count - 1) : 0;
  for (int i = 0; i < entry->array_count; i++) addresses |= 1u << entry->arrays[i].argument;
  uint64_t hash = mix(mix(0, with_salt), entry->number);
  for (int i = 0; i < entry->argument_count; i++) {
    if (entry->handles >> i & 1 && !handle_alive(arguments[i])) return 0;
    hash = mix(hash, addresses >> i & 1 ? arguments[i] != 0 : arguments[i]);
  }
  /* Whether an event is valid to wait for depends only on its queue, so that is hashed. */
  if (entry->enqueues) {
    /* One event of a queue is as good as another to wait for. */
    const Array *list = &entry->arrays[entry->array_count - 1];
    const uint64_t *events = (const uint64_t *)arguments[list->argument];
    for (size_t i = 0; i < array_size(list, arguments) / sizeof *events; i++) {
      Slot *event = handle_alive(events[i]);
      if (!event || !event->owner) return 0;
      hash = mix(hash, event->owner);
    }
  }
  return hash;
}

/* Adds the contents of the arrays to the hash, except those of the wait list. */
static uint64_t with_contents(uint64_t hash, const Entry *entry, const uint64_t *arguments) {
  for (int i = 0; i < entry->array_count - entry->enqueues; i++) {
    const char *data = (const char *)arguments[entry->arrays[i].argument];
    size_t size = array_size(&entry->arrays[i], arguments);
    for (size_t at = 0; at < size; at += 8) hash = mix(hash, word_at(data + at, size - at));
  }
  return hash;
}

static uint64_t *slot_for(uint64_t key) { return &permits[key % KEPT_PERMITS]; }

static bool has_permit(uint64_t hash, int permit) {
  uint64_t key = mix(hash, permit);
  return __atomic_load_n(slot_for(key), __ATOMIC_RELAXED) == key;
}

void permit_grant(const Entry *entry, const uint64_t *arguments, const Reply *reply) {
  uint64_t hash = shape_hash(entry, arguments, reply->permit_salt);
  if (!hash) return;
  if (reply->permit != PERMIT_SHAPE) hash = with_contents(hash, entry, arguments);
  uint64_t key = mix(hash, reply->permit);
  __atomic_store_n(slot_for(key), key, __ATOMIC_RELAXED);
}

/* The hash of the whole call if it is permitted, and otherwise 0. */
static uint64_t permitted_hash(const Entry *entry, const uint64_t *arguments) {
  uint64_t shape = shape_hash(entry, arguments, permits_salt());
  if (!shape) return 0;
  uint64_t whole = with_contents(shape, entry, arguments);
  if (has_permit(shape, PERMIT_SHAPE) || has_permit(whole, PERMIT_EXACT)) return whole;
  if (!has_permit(whole, PERMIT_HANDLE)) return 0;
  return handle_alive(word_at((const char *)arguments[entry->arrays[0].argument], 8)) ? whole : 0;
}

Permission permission_for(const Entry *entry, const uint64_t *arguments) {
  uint64_t call = permitted_hash(entry, arguments);
  if (entry->is_setter) {
    uint64_t *last = &last_set[mix(mix(0, arguments[0]), arguments[1]) % KEPT_SETTINGS];
    if (__atomic_exchange_n(last, call, __ATOMIC_RELAXED) == call && call) return NEEDLESS;
  }
  return call ? PERMITTED : NOT_PERMITTED;
}
