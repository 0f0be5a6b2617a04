/* A cache of calls that are known to succeed, so that they need no round trip.
 *
 * A round trip to the device costs more than a tiny launch does. So when a call succeeds, the
 * device may permit its repetition: while its handles are alive, an equal call cannot fail. A
 * permit is a 64-bit hash in a set-associative table, and losing one costs only a round trip. Some
 * permits come with an answer, which has a table of its own. */
#include <pthread.h>
#include <string.h>

#include "shim.h"

enum { KEPT_PERMITS = 16384, KEPT_ANSWERS = 1024, WAYS = 4 };

static uint64_t permits[KEPT_PERMITS];
static uint64_t answer_keys[KEPT_ANSWERS];
static Answer answers[KEPT_ANSWERS];
static pthread_mutex_t answers_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t salt = 1; /* part of every hash, so a change revokes all permits */

uint64_t permits_salt(void) { return __atomic_load_n(&salt, __ATOMIC_RELAXED); }

void permits_revoke(void) { __atomic_add_fetch(&salt, 1, __ATOMIC_RELAXED); }

void permits_after_fork(void) {
  permits_revoke();
  pthread_mutex_init(&answers_lock, NULL);
}

size_t array_size(const Array *array, const uint64_t *arguments) {
  uint64_t count = array->count_argument < 0 ? array->bound : arguments[array->count_argument];
  return arguments[array->argument] && count <= array->bound ? count * array->element_size : 0;
}

static uint64_t word_at(const char *data, size_t size) {
  uint64_t word = 0;
  memcpy(&word, data, size < sizeof word ? size : sizeof word);
  return word;
}

/* A bit for each argument that shortcuts.c tests against an answer, which holds for any value. */
static unsigned free_arguments(const Entry *entry) {
  switch (entry->shortcut) {
    case SHORTCUT_QUERY: return 7u << (entry->argument_count - 3);
    case SHORTCUT_COPY: return 1 << COPY_SOURCE_OFFSET | 1 << COPY_TARGET_OFFSET | 1 << COPY_SIZE;
    case SHORTCUT_FILL: return 1 << FILL_OFFSET | 1 << FILL_SIZE;
    case SHORTCUT_READ:
    case SHORTCUT_WRITE:
      return 1 << TRANSFER_BLOCKING | 1 << TRANSFER_OFFSET | 1 << TRANSFER_SIZE |
             1 << TRANSFER_POINTER;
    default: return 0;
  }
}

/* The hash of all but the arrays' contents and the arguments `left_out`; 0 if the call could have
 * no permit. */
static uint64_t shape_hash(const Entry *entry, const uint64_t *arguments, uint64_t with_salt,
                           unsigned left_out) {
  unsigned addresses = entry->enqueues ? 1u << (entry->argument_count - 1) : 0;
  for (int i = 0; i < entry->array_count; i++) addresses |= 1u << entry->arrays[i].argument;
  uint64_t hash = mix(mix(0, with_salt), entry->number);
  for (int i = 0; i < entry->argument_count; i++) {
    if (entry->handles >> i & 1 && !handle_alive(arguments[i])) return 0;
    if (!(left_out >> i & 1)) hash = mix(hash, addresses >> i & 1 ? !!arguments[i] : arguments[i]);
  }
  /* Whether an event is valid to wait for depends only on its queue, so that is hashed. */
  if (entry->enqueues) {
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

static uint64_t with_array(uint64_t hash, const Array *array, const uint64_t *arguments) {
  const char *data = (const char *)arguments[array->argument];
  size_t size = array_size(array, arguments);
  for (size_t at = 0; at < size; at += 8) hash = mix(hash, word_at(data + at, size - at));
  return hash;
}

/* Adds the contents of the arrays to the hash, except those of the wait list. */
static uint64_t with_contents(uint64_t hash, const Entry *entry, const uint64_t *arguments) {
  for (int i = 0; i < entry->array_count - entry->enqueues; i++)
    hash = with_array(hash, &entry->arrays[i], arguments);
  return hash;
}

uint64_t contents_hash(const Entry *entry, const uint64_t *arguments) {
  /* A setter's third argument is the size of its array, or else is itself the value. */
  return with_contents(arguments[2], entry, arguments);
}

/* Whether a launch consists of whole work-groups, at least one, and is far from any overflow. */
static bool is_whole_grid(const Entry *entry, const uint64_t *arguments) {
  const uint64_t *offset = (const uint64_t *)arguments[entry->arrays[0].argument];
  const uint64_t *size = (const uint64_t *)arguments[entry->arrays[1].argument];
  const uint64_t *group = (const uint64_t *)arguments[entry->arrays[2].argument];
  size_t dimensions = array_size(&entry->arrays[1], arguments) / sizeof *size;
  for (size_t d = 0; d < dimensions; d++)
    if (!size[d] || size[d] >> 60 / dimensions || (offset && offset[d] >> 60) ||
        (group && (!group[d] || size[d] % group[d])))
      return false;
  return dimensions;
}

/* The key of the launch's PERMIT_GRID; 0 if it can have none. */
static uint64_t grid_key(uint64_t shape, const Entry *entry, const uint64_t *arguments) {
  if (entry->shortcut != SHORTCUT_LAUNCH || !is_whole_grid(entry, arguments)) return 0;
  return mix(with_array(shape, &entry->arrays[2], arguments), PERMIT_GRID);
}

/* The index of a key in a table, or -1. */
static int find(const uint64_t *table, int size, uint64_t key) {
  int first = key % (size / WAYS) * WAYS;
  for (int at = first; key && at < first + WAYS; at++)
    if (__atomic_load_n(&table[at], __ATOMIC_RELAXED) == key) return at;
  return -1;
}

/* Puts a key in a free place of its set, or else in the place of another. Returns its index. */
static int insert(uint64_t *table, int size, uint64_t key) {
  static unsigned turn;
  int first = key % (size / WAYS) * WAYS, at = find(table, size, key);
  for (int way = 0; at < 0 && way < WAYS; way++)
    if (!__atomic_load_n(&table[first + way], __ATOMIC_RELAXED)) at = first + way;
  if (at < 0) at = first + __atomic_add_fetch(&turn, 1, __ATOMIC_RELAXED) % WAYS;
  __atomic_store_n(&table[at], key, __ATOMIC_RELAXED);
  return at;
}

static bool has_permit(uint64_t key) { return find(permits, KEPT_PERMITS, key) >= 0; }

void permit_grant(const Entry *entry, const uint64_t *arguments, const Reply *reply) {
  int permit = reply->permit;
  unsigned left_out = permit == PERMIT_ANSWER ? free_arguments(entry) : 0;
  uint64_t shape = shape_hash(entry, arguments, reply->permit_salt, left_out);
  if (!shape) return;
  if (permit == PERMIT_ANSWER) {
    pthread_mutex_lock(&answers_lock);
    answers[insert(answer_keys, KEPT_ANSWERS, shape)] = reply->answer;
    pthread_mutex_unlock(&answers_lock);
    return;
  }
  uint64_t key = permit == PERMIT_GRID ? grid_key(shape, entry, arguments) : 0;
  if (!key) {
    if (permit == PERMIT_GRID) permit = PERMIT_EXACT;
    key = mix(permit == PERMIT_SHAPE ? shape : with_contents(shape, entry, arguments), permit);
  }
  insert(permits, KEPT_PERMITS, key);
}

uint64_t permit_for(const Entry *entry, const uint64_t *arguments) {
  uint64_t shape = shape_hash(entry, arguments, permits_salt(), 0);
  if (!shape) return 0;
  uint64_t whole = with_contents(shape, entry, arguments);
  if (has_permit(grid_key(shape, entry, arguments)) || has_permit(mix(shape, PERMIT_SHAPE)) ||
      has_permit(mix(whole, PERMIT_EXACT)))
    return whole;
  if (!has_permit(mix(whole, PERMIT_HANDLE))) return 0;
  return handle_alive(word_at((const char *)arguments[entry->arrays[0].argument], 8)) ? whole : 0;
}

bool permit_answer(const Entry *entry, const uint64_t *arguments, Answer *answer) {
  uint64_t shape = shape_hash(entry, arguments, permits_salt(), free_arguments(entry));
  pthread_mutex_lock(&answers_lock);
  int at = find(answer_keys, KEPT_ANSWERS, shape);
  if (at >= 0) *answer = answers[at];
  pthread_mutex_unlock(&answers_lock);
  return at >= 0;
}
