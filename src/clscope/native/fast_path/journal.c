/* The journal brings Python's objects up to date. It is a few calls, in the ring's format, with the
 * same effect as all that the fast path has served: the last value of each argument, and the
 * retains and releases that have not cancelled out. */
#include <stdlib.h>

#include "fast_path.h"

enum { MOST_REFERENCES = 1024, SEARCHED_REFERENCES = 32 };

typedef struct {
  CallHeader header;
  u64 handle;
} ReferenceCall;

static struct {
  ReferenceCall call;
  int change;
} references[MOST_REFERENCES];
static int reference_count;
static size_t capacity, reserved;

bool journal_reserve(size_t size) {
  if (reserved + size > capacity) {
    void *larger = realloc(state->journal, 2 * (reserved + size));
    if (!larger) return false;
    state->journal = larger;
    capacity = 2 * (reserved + size);
  }
  reserved += size;
  return true;
}

void journal_clear(void) { state->journal_size = reserved = reference_count = 0; }

void journal_add(const void *bytes, size_t size) {
  memcpy((char *)state->journal + state->journal_size, bytes, size);
  state->journal_size += size;
}

/* Drops a recent retain of the handle, if there is one. */
static bool cancel_retain(u64 handle) {
  for (int i = reference_count - 1; i >= 0 && i >= reference_count - SEARCHED_REFERENCES; i--) {
    if (references[i].call.handle != handle || references[i].change < 0) continue;
    memmove(&references[i], &references[i + 1], (--reference_count - i) * sizeof *references);
    reserved -= sizeof(ReferenceCall);
    return true;
  }
  return false;
}

Service journal_reference(const CallHeader *call, u64 handle, int change) {
  if (call->length != sizeof(ReferenceCall)) return MISSED;
  if (change < 0 && cancel_retain(handle)) return SERVED;
  if (reference_count == MOST_REFERENCES || !journal_reserve(sizeof(ReferenceCall))) return MISSED;
  references[reference_count].call = (ReferenceCall){*call, handle};
  references[reference_count++].change = change;
  return SERVED;
}

void journal_references(void) {
  for (int i = 0; i < reference_count; i++) journal_add(&references[i].call, sizeof(ReferenceCall));
}
