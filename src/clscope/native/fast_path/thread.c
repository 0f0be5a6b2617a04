/* The fast path's thread, and how it and Python hand the device to each other.
 *
 * The thread holds the lock except while it waits or runs a kernel. So Python can close the fast
 * path at any time, even during a launch that never ends. Python then treats that launch as its
 * own, with a time limit and reports, and joins it in the place of running it. */
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "fast_path.h"
#include "waiting.h"

enum {
  SPIN_TIME = 200 * MICROSECOND,
  /* Python has a turn this often, to report its counts and to reconsider the kernels' forms. */
  LONGEST_OPENING = 100 * MILLISECOND,
  LONGEST_SERVED_CALL = 8192,
  CALLS_BETWEEN_CLOCKS = 64,
};

cs_fast_path_state *state;
static u64 *ring;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
/* The ring has a copy of `is_open`, which the program could overwrite. */
static bool is_open, is_wanted, is_running;
static u64 deadline;
static u32 last_status;

static void shut(void) {
  STORE(is_open, false);
  STORE(ring[RING_OPEN], 0);
  futex_wake(&ring[RING_SHIM_WAITS]);
}

static void hand_back(void) {
  if (!is_open) return;
  shut();
  eventfd_write(state->doorbell, 1);
}

u64 run_unlocked(cs_plan *plan) {
  u64 start = state->started_at = now();
  state->started_plan = plan;
  is_running = true;
  pthread_mutex_unlock(&lock);
  u32 status = cs_run(plan->job);
  u64 end = now();
  pthread_mutex_lock(&lock);
  is_running = false;
  last_status = status;
  if (status != CS_STATUS_CLEAN || !is_open) {
    pthread_cond_broadcast(&changed);
    return 0;
  }
  state->started_plan = NULL;
  if (end - start > state->long_time || end > deadline) deadline = 0;
  return end - start + 1;
}

static void read_ring(void *target, u64 position, size_t size) {
  const char *data = (char *)ring + RING_START;
  size_t at = position % RING_SIZE;
  size_t before_end = size < RING_SIZE - at ? size : RING_SIZE - at;
  memcpy(mempcpy(target, data + at, before_end), data, size - before_end);
}

/* A call that describes a new site is left to Python, which keeps the sites. */
static Service serve_next(u64 available) {
  static union {
    CallHeader header;
    char bytes[LONGEST_SERVED_CALL];
  } call;
  read_ring(&call, state->tail, sizeof call.header);
  size_t size = call.header.length;
  if (size < sizeof call.header || size > available || size > sizeof call) return MISSED;
  if (call.header.site_length) return MISSED;
  read_ring(&call.header + 1, state->tail + sizeof call.header, size - sizeof call.header);
  Service service = serve(&call.header);
  if (service == SERVED) state->tail += size;
  return service;
}

static void publish_tail(void) {
  STORE(ring[RING_TAIL], state->tail);
  if (LOAD(ring[RING_SHIM_WAITS]) <= state->tail) futex_wake(&ring[RING_SHIM_WAITS]);
}

static void serve_calls(void) {
  u64 head = state->tail;
  for (int count = 0; is_open && !LOAD(is_wanted); count++) {
    if (!deadline || (count % CALLS_BETWEEN_CLOCKS == 0 && now() > deadline)) return hand_back();
    if (head == state->tail && (head = LOAD(ring[RING_HEAD])) == state->tail) return;
    Service service = serve_next(head - state->tail);
    if (service != SERVED) {
      if (service == MISSED) state->has_missed = true;
      return hand_back();
    }
    publish_tail();
  }
}

/* Returns when a call has come, or perhaps sooner. */
static void await_call(u64 tail) {
  for (u64 start = now(); LOAD(is_open) && (LOAD(ring[RING_HEAD]) == tail || LOAD(is_wanted));) {
    if (now() - start < SPIN_TIME) {
      spin(&ring[RING_FAST_PATH_CPU], &ring[RING_SHIM_CPU]);
      continue;
    }
    STORE(ring[RING_FAST_PATH_WAITS], 1);
    if (LOAD(is_open) && LOAD(ring[RING_HEAD]) == tail)
      futex_sleep(&ring[RING_FAST_PATH_WAITS], 1, LONGEST_OPENING);
    return;
  }
}

static void *thread_main(void *unused) {
  for (;;) {
    pthread_mutex_lock(&lock);
    while (!is_open) pthread_cond_wait(&changed, &lock);
    serve_calls();
    u64 tail = state->tail;
    pthread_mutex_unlock(&lock);
    await_call(tail);
  }
  return unused;
}

/* Starts the thread, once in a process. Returns 0 if it cannot. */
CS_API u32 cs_fast_path_create(cs_fast_path_state *shared) {
  state = shared;
  ring = state->ring;
  if (!events_prepare()) return 0;
  sigset_t blocked, before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  sigaddset(&blocked, SIGTERM);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10); /* Kernels run on other stacks. */
  pthread_t thread;
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  int error = pthread_create(&thread, &attributes, thread_main, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  if (!error) pthread_setname_np(thread, "fast path");
  return !error;
}

CS_API void cs_fast_path_open(void) {
  pthread_mutex_lock(&lock);
  state->commands = state->has_missed = state->event_count = 0;
  order_open();
  state->started_plan = NULL;
  journal_clear();
  deadline = now() + LONGEST_OPENING;
  STORE(is_open, true);
  STORE(ring[RING_OPEN], 1);
  pthread_mutex_unlock(&lock);
  pthread_cond_broadcast(&changed);
  futex_wake(&ring[RING_FAST_PATH_WAITS]);
}

/* The thread would otherwise keep the lock for as long as calls come. */
static void take_lock(void) {
  STORE(is_wanted, true);
  pthread_mutex_lock(&lock);
  STORE(is_wanted, false);
}

/* It begins no further call, and Python is asked to close it. Safe from any thread. */
CS_API void cs_fast_path_stop(void) {
  take_lock();
  hand_back();
  pthread_mutex_unlock(&lock);
}

/* First gives it a moment for the calls that have come, since Python is slower at them. */
CS_API void cs_fast_path_close(void) {
  u64 head = LOAD(ring[RING_HEAD]), start = now();
  while (LOAD(is_open) && LOAD(ring[RING_TAIL]) < head && now() - start < SPIN_TIME) sched_yield();
  take_lock();
  shut();
  drop_released_events();
  journal_arguments();
  journal_references();
  pthread_mutex_unlock(&lock);
}

/* Waits for the launch of `started_plan`, and returns what cs_run did. */
CS_API u32 cs_fast_path_join(void) {
  pthread_mutex_lock(&lock);
  while (is_running) pthread_cond_wait(&changed, &lock);
  u32 status = last_status;
  pthread_mutex_unlock(&lock);
  return status;
}
