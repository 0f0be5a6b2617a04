/* The writing end of the ring buffer, through which calls reach the device without a round trip.
 *
 * While the device's fast path is open, it moves the ring's tail past a command only when that has
 * run. So the shim can tell from the tail alone that no command is unfinished. A wait is then over,
 * and a buffer can be read or written in place. */
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "shim.h"
#include "waiting.h"

enum { SPIN_TIME = 60 * MICROSECOND, LONGEST_WAIT = 20 * MILLISECOND };

static uint64_t *ring;
static int doorbell;
/* With the lock held, no thread can begin a command. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t commands_end; /* the position after the last command for the device to run */
static int round_trips;       /* that are under way */

bool ring_attach(int file, int doorbell_file) {
  void *mapped = mmap(NULL, RING_START + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ring = mapped == MAP_FAILED ? NULL : mapped;
  doorbell = doorbell_file;
  return ring;
}

void ring_after_fork(void) {
  if (ring) munmap(ring, RING_START + RING_SIZE);
  ring = NULL;
  commands_end = round_trips = 0;
  pthread_mutex_init(&lock, NULL);
}

bool ring_checks_host(void) { return ring && ring[RING_CHECKS_HOST]; }

__attribute__((destructor)) static void note_exit(void) {
  if (ring) ring[RING_EXITED] = 1;
}

void ring_begin_round_trip(void) {
  pthread_mutex_lock(&lock);
  __atomic_add_fetch(&round_trips, 1, __ATOMIC_SEQ_CST);
  pthread_mutex_unlock(&lock);
}

void ring_end_round_trip(void) { __atomic_sub_fetch(&round_trips, 1, __ATOMIC_SEQ_CST); }

static bool has_room(size_t size) {
  return ring[RING_HEAD] + size - LOAD(ring[RING_TAIL]) <= RING_SIZE;
}

static void append(const void *call, size_t size) {
  char *data = (char *)ring + RING_START;
  uint64_t head = ring[RING_HEAD];
  size_t at = head % RING_SIZE;
  size_t before_end = size < RING_SIZE - at ? size : RING_SIZE - at;
  memcpy(data + at, call, before_end);
  memcpy(data, (const char *)call + before_end, size - before_end);
  STORE(ring[RING_HEAD], head + size);
}

static void wake_device(void) {
  futex_wake(&ring[RING_FAST_PATH_WAITS]);
  if (LOAD(ring[RING_ASLEEP]) && __atomic_exchange_n(&ring[RING_ASLEEP], 0, __ATOMIC_SEQ_CST))
    eventfd_write(doorbell, 1);
}

bool ring_post(const void *call, size_t size, bool is_command) {
  if (!ring) return false;
  pthread_mutex_lock(&lock);
  bool fits = has_room(size);
  if (fits) append(call, size);
  if (fits && is_command) STORE(commands_end, ring[RING_HEAD]);
  pthread_mutex_unlock(&lock);
  wake_device();
  return fits;
}

/* The order of the two loads matters. Python too moves the tail, past commands that it has yet to
 * run, but it opens the fast path only when it has run them all. */
static bool has_run(uint64_t end) { return LOAD(ring[RING_TAIL]) >= end && LOAD(ring[RING_OPEN]); }

/* Waits for the commands before `end`. False if the fast path closes, or the time is up. */
static bool await_commands(uint64_t end, uint64_t start) {
  while (!has_run(end)) {
    uint64_t waited = now() - start;
    if (!LOAD(ring[RING_OPEN]) || waited > LONGEST_WAIT) return false;
    if (waited < SPIN_TIME) {
      spin(&ring[RING_SHIM_CPU], &ring[RING_FAST_PATH_CPU]);
      continue;
    }
    STORE(ring[RING_SHIM_WAITS], end);
    if (!has_run(end) && LOAD(ring[RING_OPEN]))
      futex_sleep(&ring[RING_SHIM_WAITS], end, LONGEST_WAIT);
  }
  return true;
}

bool ring_post_when_idle(const void *call, size_t size, const Copy *copy) {
  for (uint64_t start = now(); now() - start <= LONGEST_WAIT;) {
    uint64_t end = LOAD(commands_end);
    if (!await_commands(end, start)) return false;
    if (!copy) return ring_post(call, size, false);

    /* Another thread's kernel must not run during the copy. */
    pthread_mutex_lock(&lock);
    bool is_overtaken = end != commands_end;
    bool is_idle = !is_overtaken && !LOAD(round_trips) && has_run(end) && has_room(size);
    if (is_idle) {
      memmove(copy->target, copy->source, copy->size);
      append(call, size);
    }
    pthread_mutex_unlock(&lock);
    if (is_idle) wake_device();
    if (!is_overtaken) return is_idle;
  }
  return false;
}

static bool read_times(uint64_t event, EventTimes *times) {
  EventTimes *shared = times_of(ring, event);
  if (LOAD(shared->event) != event) return false;
  times->queued = LOAD(shared->queued);
  times->start = LOAD(shared->start);
  times->end = LOAD(shared->end);
  return LOAD(shared->event) == event;
}

bool ring_event_times(uint64_t event, EventTimes *times) {
  if (read_times(event, times)) return true;
  /* A read or a write is complete before the fast path has come to its record. */
  return has_run(LOAD(commands_end)) && await_commands(LOAD(ring[RING_HEAD]), now()) &&
         read_times(event, times);
}
