/* Watches the host's memory of a transfer that the program does not yet know to be complete.
 *
 * A change shows when a copy of the bytes is compared with them; of a large range, evenly spread
 * pieces are kept. A read shows only if it meets one of the processor's four watchpoints, which go
 * to the first, the last and the middle of the bytes. Both cost time, so a call site gets the full
 * effort only in its first rounds, and then in ever fewer. */
#include <string.h>
#include <sys/mman.h>

#include "host.h"

enum { MOST_WATCHES = 64, WATCHPOINTS = 4, COUNTED_SITES = 1024, FULL_ROUNDS = 4 };
enum { MOST_STORES = 64, MOST_PIECES = 16, USUAL_COPY = 16 << 10, LARGEST_COPY = 16 << 20 };
/* libc's string functions read whole vectors, and so up to this far past their own bytes. */
enum { OVERREAD = 256 };

typedef struct {
  Origin origin; /* its `reason` is 0 if the watch is free */
  uint64_t number;
  uintptr_t start, end;
  size_t piece, stride, count; /* of the pieces that are kept */
  char *copy;
  size_t capacity;
  Block block;
} Watch;

typedef struct {
  Sampler sampler;
  Watch *watch;
  const Thread *thread;
  uintptr_t address;
  int rank; /* 0 for the word that is most worth watching */
  bool is_paused;
} Watchpoint;

int watch_count;
static Watch watches[MOST_WATCHES];
static Watchpoint watchpoints[WATCHPOINTS];
static struct {
  uintptr_t start;
  size_t size;
} stores[MOST_STORES]; /* the shim's own that are under way */

#define EACH(item, array) \
  for (typeof(*array) *item = array; item < array + sizeof array / sizeof *array; item++)

static bool is_full_round(uint64_t site) {
  static struct {
    uint64_t site, rounds;
  } counts[COUNTED_SITES];
  typeof(*counts) *own = &counts[site % COUNTED_SITES];
  if (own->site != site) own->site = site, own->rounds = 0;
  uint64_t round = ++own->rounds;
  return round <= FULL_ROUNDS || !(round & (round - 1));
}

static void end_watch(Watch *watch) {
  EACH(point, watchpoints) if (point->watch == watch) {
    sampler_close(&point->sampler);
    point->watch = NULL;
  }
  if (watch->capacity > USUAL_COPY) {
    munmap(watch->copy, watch->capacity);
    watch->capacity = 0;
  }
  watch->origin.reason = 0;
  __atomic_sub_fetch(&watch_count, 1, __ATOMIC_RELAXED);
}

static void report(Watch *watch, uint32_t what, uintptr_t address, const Sample *sample) {
  notice(what, watch->origin, address - watch->start, watch->end - watch->start, sample);
  end_watch(watch);
}

static bool overlaps(const Watch *watch, uintptr_t start, size_t size) {
  return start < watch->end && watch->start < start + size;
}

static bool is_being_stored_to(const Watch *watch) {
  EACH(store, stores) if (store->size && overlaps(watch, store->start, store->size)) return true;
  return false;
}

/* Reads the pieces from `first` on, as far as `size` bytes go. Only a lone piece may be cut. */
static bool read_pieces(const Watch *watch, char *target, size_t first, size_t size) {
  if (watch->count == 1) return peek(target, watch->start + first, size);
  for (size_t at = 0; at < size; at += watch->piece)
    if (!peek(target + at, watch->start + (first + at) / watch->piece * watch->stride, watch->piece))
      return false;
  return true;
}

/* Reports a difference from the copy, and returns whether the watch goes on. */
static bool compare(Watch *watch) {
  static char present[USUAL_COPY];
  size_t kept = is_being_stored_to(watch) ? 0 : watch->piece * watch->count;
  if (watch->block.kind == BLOCK_HEAP) {
    Block now = block_at(watch->start, watch->end, true);
    if (now.kind == BLOCK_FREED || now.kind == BLOCK_UNMAPPED)
      return report(watch, NOTICE_FREED, watch->start, NULL), false;
  }
  for (size_t at = 0; at < kept; at += sizeof present) {
    size_t size = kept - at < sizeof present ? kept - at : sizeof present, same = 0;
    if (!read_pieces(watch, present, at, size))
      return report(watch, NOTICE_FREED, watch->start, NULL), false;
    if (!memcmp(present, watch->copy + at, size)) continue;
    while (present[same] == watch->copy[at + same]) same++;
    size_t offset = (at + same) / watch->piece * watch->stride + (at + same) % watch->piece;
    return report(watch, NOTICE_CHANGED, watch->start + offset, NULL), false;
  }
  return true;
}

static void keep_copy(Watch *watch) {
  size_t size = watch->piece * watch->count;
  if (size > watch->capacity) {
    if (watch->capacity) munmap(watch->copy, watch->capacity);
    watch->capacity = size > USUAL_COPY ? size : USUAL_COPY;
    watch->copy =
        mmap(NULL, watch->capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (watch->copy == MAP_FAILED) watch->capacity = 0;
  }
  if (size && !(watch->capacity && read_pieces(watch, watch->copy, 0, size))) watch->count = 0;
}

static void choose_pieces(Watch *watch, size_t width, size_t rows, size_t pitch, size_t most) {
  watch->piece = width, watch->count = 1, watch->stride = 0;
  if (rows == 1 && width <= most) return;
  watch->count = rows > 1 && rows < MOST_PIECES ? rows : MOST_PIECES;
  if (width > USUAL_COPY / watch->count) watch->piece = USUAL_COPY / watch->count;
  watch->stride =
      rows > 1 ? rows / watch->count * pitch : (width - watch->piece) / (watch->count - 1);
}

/* Sets a watchpoint on the largest aligned word at `address` that lies between `low` and `high`. */
static void set_watchpoint(Watch *watch, int rank, uintptr_t address, uintptr_t low,
                           uintptr_t high) {
  int size = 8;
  while ((address & -size) < low || (address & -size) + size > high) size /= 2;
  Watchpoint *chosen = watchpoints;
  EACH(point, watchpoints) {
    if (point->watch == watch && point->address == (address & -size)) return;
    if (chosen->watch && (!point->watch || point->rank > chosen->rank)) chosen = point;
  }
  if (chosen->watch && chosen->rank <= rank) return;
  sampler_close(&chosen->sampler);
  *chosen = (Watchpoint){{0}, watch, thread_in_call(), address & -size, rank, true};
  if (sampler_watch_word(&chosen->sampler, chosen->address, size)) return;
  chosen->watch = NULL;
  notice_unavailable(WAY_WATCHPOINTS);
}

static void set_watchpoints(Watch *watch, size_t width, size_t rows, size_t pitch) {
  uintptr_t first = watch->start, middle = first + rows / 2 * pitch, last = watch->end - width;
  set_watchpoint(watch, 0, first, first, first + width);
  set_watchpoint(watch, 1, last + width - 1, last, last + width);
  set_watchpoint(watch, 2, middle + width / 2, middle, middle + width);
  if (width > 8) set_watchpoint(watch, 3, first + 8, first, first + width);
}

/* Reports a hit of one of its watchpoints, and returns whether the watch goes on. */
static bool look_for_hits(Watch *watch) {
  EACH(point, watchpoints) {
    if (point->watch != watch || point->is_paused) continue;
    bool is_inner = point->address >= watch->start + OVERREAD &&
                    point->address + OVERREAD < watch->end && watch->count < 2;
    for (Sample sample; sampler_take(&point->sampler, &sample);)
      if (is_inner || !is_in_libc(sample.code))
        return report(watch, NOTICE_TOUCHED, point->address, &sample), false;
  }
  return true;
}

static void settle(Watch *watch) {
  if (look_for_hits(watch) && compare(watch)) end_watch(watch);
}

static Watch *free_watch(uintptr_t start, uintptr_t end, int reason) {
  Watch *oldest = watches;
  EACH(watch, watches) {
    /* A loop that sends one array again and again needs only one. */
    if (watch->origin.reason == reason && watch->start == start && watch->end == end) settle(watch);
    if (!watch->origin.reason) return watch;
    if (watch->number < oldest->number) oldest = watch;
  }
  settle(oldest);
  return oldest;
}

void watch_begin(Origin origin, uintptr_t start, size_t width, size_t rows, size_t pitch) {
  static uint64_t numbers;
  const Thread *thread = thread_in_call();
  bool is_transfer = origin.reason == WATCH_SOURCE || origin.reason == WATCH_TARGET;
  bool is_full = thread && is_full_round(origin.site ^ origin.reason);
  if (!width || !(is_transfer || is_full)) return;
  uintptr_t end = start + (rows - 1) * pitch + width;
  Watch *watch = free_watch(start, end, origin.reason);
  *watch = (Watch){origin, ++numbers, start, end, .copy = watch->copy, watch->capacity};
  __atomic_add_fetch(&watch_count, 1, __ATOMIC_RELAXED);
  if (is_transfer) choose_pieces(watch, width, rows, pitch, is_full ? LARGEST_COPY : USUAL_COPY);
  keep_copy(watch);
  if (is_transfer && is_full && !thread->sites.trace->holds_no_lock)
    watch->block = block_at(start, end, true);
  if (is_full && origin.reason != WATCH_SOURCE) set_watchpoints(watch, width, rows, pitch);
}

/* These loops stop at the last watch, since most of the table is nearly always free. */
#define EACH_WATCH(watch)                                                       \
  for (int left = watch_count, at = 0; left; at++)                              \
    for (Watch *watch = &watches[at]; watch && watch->origin.reason && left--; watch = NULL)

void watches_settle(uint64_t id) {
  EACH_WATCH(watch)
  if (id == ANY_ID ? watch->origin.reason != WATCH_MIRROR : watch->origin.id == id) settle(watch);
}

void watches_before_store(uintptr_t start, size_t size) {
  EACH_WATCH(watch) if (overlaps(watch, start, size)) compare(watch);
  EACH(store, stores) if (!store->size) {
    store->start = start, store->size = size;
    return;
  }
}

void watches_after_store(uintptr_t start, size_t size) {
  EACH(store, stores) if (store->start == start && store->size == size) {
    store->size = 0;
    break;
  }
  EACH_WATCH(watch) if (overlaps(watch, start, size)) keep_copy(watch);
}

void watches_enter_call(const Thread *thread) {
  EACH(point, watchpoints)
  if (point->watch && point->thread == thread) look_for_hits(point->watch);
  EACH(point, watchpoints) point->is_paused |= point->thread == thread;
}

void watches_leave_call(const Thread *thread) {
  EACH(point, watchpoints) if (point->watch && point->thread == thread) {
    sampler_discard(&point->sampler);
    point->is_paused = false;
  }
}

/* Copies are not compared, since the end of `main` frees its arrays. */
void watches_at_exit(void) {
  uintptr_t here = (uintptr_t)__builtin_frame_address(0), stack = 8 << 20;
  EACH_WATCH(watch) if (watch->start - (here - stack) > 2 * stack) look_for_hits(watch);
}

/* The child has none of the kernel's buffers. */
void watches_after_fork(void) {
  memset(watchpoints, 0, sizeof watchpoints);
  memset(stores, 0, sizeof stores);
  EACH(watch, watches) watch->origin.reason = 0;
  watch_count = 0;
}
