/* Guards the pages of a map while the program may not use them.
 *
 * The pages are shared memory at an address of their own. MADV_DONTNEED takes them out of the page
 * table and loses nothing: a later access brings its page back, even from a system call or another
 * thread, and /proc/self/pagemap then shows it. A sampler of page faults adds the instruction. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host.h"

enum { MOST_SAMPLED_THREADS = 8, FEW_GUARDS = 16, ENTRIES_AT_ONCE = 512 };
enum { PAGE_PRESENT = 63, PAGE_SHARED = 61 }; /* bits of an entry of pagemap */

typedef struct {
  Origin origin;
  uintptr_t start;
  size_t size;
} Guard;

int guard_count;
static Guard guards[MOST_GUARDS];
static int pagemap = -1;
static struct {
  const Thread *thread;
  Sampler sampler;
} sampled[MOST_SAMPLED_THREADS];

static bool read_pagemap(uint64_t *entries, uintptr_t address, size_t count) {
  if (pagemap < 0) pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  return pread(pagemap, entries, 8 * count, address / PAGE_BYTES * 8) == (ssize_t)(8 * count);
}

bool page_is_shared(uintptr_t address) {
  uint64_t entry;
  return !read_pagemap(&entry, address, 1) || entry >> PAGE_SHARED & 1;
}

static Sampler *sampler_of(const Thread *thread) {
  for (int i = 0; i < MOST_SAMPLED_THREADS; i++)
    if (sampled[i].thread == thread) return &sampled[i].sampler;
  return NULL;
}

static void start_sampling(const Thread *thread) {
  for (int i = 0; thread && !sampler_of(thread) && i < MOST_SAMPLED_THREADS; i++) {
    if (sampled[i].thread) continue;
    sampled[i].thread = thread;
    sampler_watch_faults(&sampled[i].sampler);
  }
}

static void drop(Guard *guard) {
  *guard = guards[__atomic_sub_fetch(&guard_count, 1, __ATOMIC_RELAXED)];
}

/* Reports a guard whose pages have been touched, and returns whether it has. */
static bool inspect(const Guard *guard) {
  uint64_t entries[ENTRIES_AT_ONCE];
  for (size_t done = 0, pages = guard->size / PAGE_BYTES; done < pages; done += ENTRIES_AT_ONCE) {
    size_t count = pages - done < ENTRIES_AT_ONCE ? pages - done : ENTRIES_AT_ONCE;
    if (!read_pagemap(entries, guard->start + done * PAGE_BYTES, count)) return false;
    for (size_t i = 0; i < count; i++)
      if (entries[i] >> PAGE_PRESENT)
        return notice(NOTICE_TOUCHED, guard->origin, 0, guard->size, NULL), true;
  }
  return false;
}

static void read_samples(Sampler *sampler) {
  for (Sample sample; sampler && sampler_take(sampler, &sample);) {
    for (Guard *guard = guards; guard < guards + guard_count; guard++) {
      if (sample.address - guard->start >= guard->size) continue;
      sample.code++; /* A fault comes before its instruction, not after. */
      notice(NOTICE_TOUCHED, guard->origin, sample.address - guard->start, guard->size, &sample);
      drop(guard);
      break;
    }
  }
}

void guard_end(uintptr_t start) {
  for (Guard *guard = guards; guard < guards + guard_count; guard++) {
    if (guard->start != start) continue;
    inspect(guard);
    return drop(guard);
  }
}

void guard_begin(Origin origin, uintptr_t start, size_t size) {
  guard_end(start);
  uint64_t entry;
  /* It fails on locked memory. */
  if (guard_count == MOST_GUARDS || madvise((void *)start, size, MADV_DONTNEED) ||
      !read_pagemap(&entry, start, 1))
    return notice_unavailable(WAY_PAGES);
  guards[guard_count] = (Guard){origin, start, size};
  __atomic_add_fetch(&guard_count, 1, __ATOMIC_RELAXED);
  start_sampling(thread_in_call());
}

void guards_settle(uint64_t id) {
  for (int i = guard_count; i--;)
    if (guards[i].origin.reason == WATCH_PENDING_MAP && (id == ANY_ID || id == guards[i].origin.id))
      guard_end(guards[i].start);
}

bool is_guarded(uintptr_t start, size_t size) {
  for (int i = __atomic_load_n(&guard_count, __ATOMIC_RELAXED); i--;)
    if (start < guards[i].start + guards[i].size && guards[i].start < start + size) return true;
  return false;
}

void guards_before_copy(uintptr_t start, size_t size) {
  for (int i = guard_count; i--;)
    if (guards[i].origin.reason == WATCH_PENDING_MAP && start < guards[i].start + guards[i].size &&
        guards[i].start < start + size)
      drop(&guards[i]);
}

void guards_enter_call(const Thread *thread, bool is_launch) {
  read_samples(sampler_of(thread));
  /* A launch is the best place to name for an access that no sampler has seen. */
  for (int i = guard_count; is_launch && guard_count <= FEW_GUARDS && i--;)
    if (guards[i].origin.reason == WATCH_SVM && guards[i].size <= ENTRIES_AT_ONCE * PAGE_BYTES &&
        !(sampler_of(thread) && sampler_of(thread)->buffer) && inspect(&guards[i]))
      drop(&guards[i]);
}

void guards_leave_call(const Thread *thread) {
  if (sampler_of(thread)) sampler_discard(sampler_of(thread));
}

void guards_thread_ended(const Thread *thread) {
  for (int i = 0; i < MOST_SAMPLED_THREADS; i++) {
    if (sampled[i].thread != thread) continue;
    read_samples(&sampled[i].sampler);
    sampler_close(&sampled[i].sampler);
    sampled[i].thread = NULL;
  }
}

void guards_at_exit(void) {
  if (known_thread()) read_samples(sampler_of(known_thread()));
  while (guard_count) guard_end(guards[0].start);
}

void guards_after_fork(void) {
  memset(sampled, 0, sizeof sampled);
  if (pagemap >= 0) close(pagemap);
  pagemap = -1;
  guard_count = 0;
}
