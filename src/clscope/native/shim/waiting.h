/* How the shim and the device's fast path wait for each other, through words that both map.
 *
 * An answer mostly comes within microseconds, and waking a thread takes tens of them. So a waiter
 * spins for a while, and only then sleeps on a futex. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "protocol.h"

enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND };

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

/* In nanoseconds, as Python's time.monotonic_ns. */
static inline uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * (uint64_t)(1000 * MILLISECOND) + time.tv_nsec;
}

static inline EventTimes *times_of(uint64_t *ring, uint64_t event) {
  return (EventTimes *)&ring[RING_TIMES] + event / sizeof(Slot) % RING_TIMES_COUNT;
}

/* One turn of a spin. If the other side shares this processor, it can only answer when we yield.
 * Otherwise a yield would give a whole time slice to some other program. */
static inline void spin(uint64_t *own_cpu, const uint64_t *other_cpu) {
  uint64_t cpu = sched_getcpu();
  if (LOAD(*own_cpu) != cpu) STORE(*own_cpu, cpu);
  if (LOAD(*other_cpu) == cpu) sched_yield();
}

/* Sleeps, for less than a second, unless the word's lower half differs from that of `expected`. */
static inline void futex_sleep(uint64_t *word, uint64_t expected, long nanoseconds) {
  syscall(SYS_futex, word, FUTEX_WAIT, (uint32_t)expected, &(struct timespec){0, nanoseconds});
}

/* If the word says that threads sleep on it, clears it and wakes them. */
static inline void futex_wake(uint64_t *word) {
  if (LOAD(*word) && __atomic_exchange_n(word, 0, __ATOMIC_SEQ_CST))
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}
