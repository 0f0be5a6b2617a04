/* Finds the allocation that holds an address, by reading glibc's heap (see its malloc/malloc.c).
 *
 * A chunk has a header of two words, and the second holds its size and flags. Data can look like a
 * header, so one counts only if a walk from the start of its heap arrives there. Other threads may
 * change the heap meanwhile, so a bad verdict needs two walks that agree. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "host.h"
#include "waiting.h"

enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, FLAGS = 7, HEADER = 16, SMALLEST = 32 };
enum { THREAD_HEAP = 64 << 20, WINDOW = 16384 };
/* Routine walks may take this long, and then a share of the program's time. */
enum { FREE_TIME = 30 * MILLISECOND, SHARE_OF_TIME = 100, LONGEST_WALK = 200 * MILLISECOND };

static int memory = -1;

bool peek(void *target, uintptr_t address, size_t size) {
  if (memory < 0) memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  return pread(memory, target, size, address) == (ssize_t)size;
}

void heap_after_fork(void) {
  if (memory >= 0) close(memory);
  memory = -1;
}

typedef struct {
  uintptr_t start, end;
  uint64_t words[WINDOW / 8];
} HeapWindow;

/* 0 if it cannot be read. No byte from `limit` on is asked for. */
static uint64_t word_in(HeapWindow *window, uintptr_t address, uintptr_t limit) {
  if (address < window->start || address >= window->end) {
    size_t size = limit - address < WINDOW ? limit - address : WINDOW;
    if (address >= limit || !peek(window->words, address, size)) return 0;
    window->start = address, window->end = address + size;
  }
  return window->words[(address - window->start) / 8];
}

static uint64_t cache_key; /* what glibc writes into a chunk that it keeps in a thread's cache */

static Block walk(uintptr_t chunk, uintptr_t limit, uintptr_t address, uint64_t deadline) {
  static HeapWindow window;
  window.start = window.end = 0;
  for (unsigned count = 1; count % 1024 || now() < deadline; count++) {
    uint64_t size = word_in(&window, chunk + 8, limit) & ~(uint64_t)FLAGS;
    if (size < SMALLEST || size % HEADER || size > limit - chunk) break;
    uintptr_t next = chunk + size;
    bool is_top = limit - next < SMALLEST;
    if (address >= next + 8 && !is_top) { /* A chunk in use also has the next one's first word. */
      chunk = next;
      continue;
    }
    if (address < chunk + HEADER) break;
    bool is_cached = cache_key && word_in(&window, chunk + HEADER + 8, limit) == cache_key;
    bool is_free = is_top || is_cached || !(word_in(&window, next + 8, limit) & PREVIOUS_IN_USE);
    return (Block){is_free ? BLOCK_FREED : BLOCK_HEAP, chunk + HEADER, size - 8};
  }
  return (Block){BLOCK_UNKNOWN, 0, 0};
}

static uintptr_t start_of_break(void) {
  enum { FIELD = 47 }; /* start_brk, in proc(5) */
  char text[2048] = {0}, *at = NULL;
  if (read_small_file("/proc/self/stat", text, sizeof text)) at = strrchr(text, ')');
  for (int field = 2; at && field < FIELD; field++) at = strchr(at + 1, ' ');
  return at ? strtoull(at, NULL, 10) : UINTPTR_MAX;
}

/* A thread's heap starts with its arena's address and its own size. The arena may come next. */
static Block walk_thread_heap(uintptr_t address, uint64_t deadline) {
  enum { SHORTEST_START = 32, LONGEST_START = 48, SMALLEST_ARENA = 2048, LARGEST_ARENA = 2400 };
  uintptr_t heap = address & -(uintptr_t)THREAD_HEAP, info[3], first = 0;
  if (peek(info, heap, sizeof info)) first = info[0] % THREAD_HEAP;
  if (first < SHORTEST_START || first > LONGEST_START || info[2] > THREAD_HEAP ||
      info[2] % PAGE_BYTES || address >= heap + info[2])
    return (Block){BLOCK_UNKNOWN, 0, 0};
  uintptr_t last = first, limit = heap + info[2];
  if (info[0] == heap + first) first = SMALLEST_ARENA, last = LARGEST_ARENA;
  while (first < last && walk(heap + first, limit, limit - 1, deadline).kind != BLOCK_FREED)
    first += HEADER;
  return walk(heap + first, limit, address, deadline);
}

static Block walk_any_heap(uintptr_t address, uint64_t deadline) {
  static uintptr_t main_start;
  if (!main_start) main_start = start_of_break();
  uintptr_t main_end = syscall(SYS_brk, 0);
  if (address < main_start || address >= main_end) return walk_thread_heap(address, deadline);
  return walk((main_start + HEADER - 1) & -HEADER, main_end & -HEADER, address, deadline);
}

/* A large block has pages of its own. If it is aligned, the first word gives the gap before it. */
static Block mapped_block(uintptr_t address) {
  uint64_t header[2], leader[2];
  if (address % HEADER || !peek(header, address - HEADER, HEADER) ||
      (header[1] & FLAGS) != IS_MAPPED)
    return (Block){BLOCK_UNKNOWN, 0, 0};
  uint64_t size = header[1] - IS_MAPPED, pages = header[0] + size;
  uintptr_t first_page = address - HEADER - header[0];
  bool is_real = size >= PAGE_BYTES && (first_page | pages) % PAGE_BYTES == 0 &&
                 peek(leader, first_page, HEADER) && !leader[0] && leader[1] == (pages | IS_MAPPED);
  return (Block){is_real ? BLOCK_HEAP : BLOCK_UNKNOWN, address, size - HEADER};
}

__attribute__((no_sanitize("address"))) bool may_overrun(uintptr_t address, uintptr_t end) {
  if (address % HEADER || address % PAGE_BYTES == 0) return false;
  uint64_t word = ((const uint64_t *)address)[-1], size = word & ~(uint64_t)FLAGS, next;
  if (size < SMALLEST || size % HEADER || end - address <= size - 8) return false;
  if (word & IS_MAPPED) return size % PAGE_BYTES == 0;
  return peek(&next, address + size - 8, sizeof next) && next & PREVIOUS_IN_USE &&
         next >= SMALLEST && next % HEADER < 8;
}

/* Whether malloc is glibc's: a block from it must lie in a heap that can be walked. */
static bool can_walk(void) {
  static enum { UNTRIED, YES, NO } answer;
  if (answer == UNTRIED) {
    volatile uint64_t *volatile trial = calloc(1, 2 * sizeof *trial);
    uintptr_t address = (uintptr_t)trial;
    Block found = walk_any_heap(address, now() + LONGEST_WALK);
    answer = found.kind == BLOCK_HEAP && found.start == address ? YES : NO;
    free((void *)trial);
    /* In one of the heap's own lists, the same word would be a pointer. */
    if (answer == YES && peek(&cache_key, address + 8, 8) && cache_key >> 47 == 0) cache_key = 0;
    if (answer == NO) notice_unavailable(WAY_HEAP);
  }
  return answer == YES;
}

/* AddressSanitizer knows every allocation, and keeps the bytes around them poisoned. */
static uintptr_t (*first_poisoned)(uintptr_t, size_t);

__attribute__((constructor)) static void find_sanitizer(void) {
  if (!(first_poisoned = dlsym(RTLD_DEFAULT, "__asan_region_is_poisoned"))) dlerror();
}

static bool ask_sanitizer(uintptr_t address, uintptr_t end, Block *block) {
  if (!first_poisoned) return false;
  uintptr_t bad = first_poisoned(address, end - address);
  *block = (Block){bad == address ? BLOCK_FREED : BLOCK_HEAP, address, (bad ? bad : end) - address};
  return true;
}

static Block heap_block(uintptr_t address, uintptr_t end, bool is_thorough) {
  static uint64_t first_time, spent;
  Block block = mapped_block(address);
  if (block.kind) return block;
  uint64_t start = now(), allowed = FREE_TIME;
  if (!first_time) first_time = start;
  allowed += (start - first_time) / SHARE_OF_TIME;
  uint64_t deadline = is_thorough && allowed > spent ? start + allowed - spent : 0;
  if (may_overrun(address, end) && spent < allowed + LONGEST_WALK) deadline = start + LONGEST_WALK;
  if (deadline && can_walk()) block = walk_any_heap(address, deadline);
  if (block.kind == BLOCK_FREED || (block.kind && end > block.start + block.size)) {
    Block again = walk_any_heap(address, now() + LONGEST_WALK);
    if (memcmp(&block, &again, sizeof block)) block.kind = BLOCK_UNKNOWN;
  }
  spent += now() - start;
  return block;
}

Block block_at(uintptr_t address, uintptr_t end, bool is_thorough) {
  Block block = {BLOCK_UNKNOWN, 0, 0};
  char byte;
  if (!peek(&byte, address, 1)) {
    if (memory >= 0) return (Block){BLOCK_UNMAPPED, address, 0};
    notice_unavailable(WAY_READING);
    return block;
  }
  if (ask_sanitizer(address, end, &block)) return block;
  block = heap_block(address, end, is_thorough);
  if (block.kind || peek(&byte, end - 1, 1)) return block;
  uintptr_t page = (address | (PAGE_BYTES - 1)) + 1;
  while (peek(&byte, page, 1)) page += PAGE_BYTES;
  return (Block){BLOCK_PAGES, address, page - address};
}
