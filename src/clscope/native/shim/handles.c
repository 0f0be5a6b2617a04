/* A handle is the address of a slot that begins with the dispatch table, as loaders require.
 * Slots are never reused, so the device can tell a released handle from a new one. */
#include <pthread.h>
#include <sys/mman.h>

#include "shim.h"

enum { FIRST_BLOCK = 4096, MOST_BLOCKS = 32 };

Slot platform_slot = {(uint64_t)dispatch, 1, 0};
Slot device_slot = {(uint64_t)dispatch, 1, 0};

/* Each block has twice the slots of the one before, so there are few to search. */
static Slot *blocks[MOST_BLOCKS];
static int block_count;
static size_t unused;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t slots_in(int block) { return (size_t)FIRST_BLOCK << block; }

static bool add_block(void) {
  void *block = mmap(NULL, slots_in(block_count) * sizeof(Slot), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return false;
  blocks[block_count] = block;
  unused = slots_in(block_count);
  __atomic_store_n(&block_count, block_count + 1, __ATOMIC_RELEASE);
  return true;
}

Slot *handle_new(void) {
  Slot *slot = NULL;
  pthread_mutex_lock(&lock);
  if (unused || add_block()) {
    slot = &blocks[block_count - 1][slots_in(block_count - 1) - unused--];
    *slot = (Slot){(uint64_t)dispatch, 1, 0};
  }
  pthread_mutex_unlock(&lock);
  return slot;
}

Slot *handle_alive(uint64_t handle) {
  for (int block = __atomic_load_n(&block_count, __ATOMIC_ACQUIRE); block--;) {
    uint64_t offset = handle - (uint64_t)blocks[block];
    if (offset < slots_in(block) * sizeof(Slot) && offset % sizeof(Slot) == 0) {
      Slot *slot = (Slot *)handle;
      return __atomic_load_n(&slot->references, __ATOMIC_RELAXED) > 0 ? slot : NULL;
    }
  }
  return NULL;
}

/* The child's device has none of the parent's objects, so their handles stop being alive. The slots
 * stay mapped, since the loader reads a handle's dispatch table. */
void handles_after_fork(void) {
  pthread_mutex_init(&lock, NULL);
  block_count = 0;
  unused = 0;
}
