/* Finds the numpy object whose bytes PyOpenCL has passed to the present call.
 *
 * A scalar holds its value after its header. An array is one of the arguments of PyOpenCL's
 * function, so its address is on the stack. Any word there may be anything, so all is read with
 * `look_at`. The offsets are those of CPython's and numpy's stable layouts. */
#include <string.h>

#include "host.h"

enum { SEARCHED_FRAMES = 8, SEARCHED_WORDS = 1024, NAME_IN_TYPE = 24 };

typedef struct {
  uint64_t references;
  uintptr_t type;
  uintptr_t array_data;  /* or a scalar's value */
  uintptr_t record_data; /* of a structured scalar */
} Object;

/* A word on the stack may be a pointer to guarded pages, and to read those would count as a use. */
static bool look_at(void *target, uintptr_t address, size_t size) {
  return !is_guarded(address, size) && peek(target, address, size);
}

static bool is_live(const Object *object, const char *prefix) {
  uintptr_t address;
  char name[16];
  return object->references - 1 < 1 << 24 && look_at(&address, object->type + NAME_IN_TYPE, 8) &&
         look_at(name, address, strlen(prefix)) && !memcmp(name, prefix, strlen(prefix));
}

__attribute__((no_sanitize("address"))) void *numpy_object_of(const Thread *thread,
                                                              uintptr_t data) {
  const Trace *trace = thread->sites.trace;
  Object object;
  if (!trace->holds_no_lock || !trace->stack_pointer) return NULL;
  uintptr_t scalar = data - offsetof(Object, array_data);
  if (look_at(&object, scalar, offsetof(Object, array_data)) && is_live(&object, "numpy."))
    return (void *)scalar;
  const uintptr_t *word = trace->places[0];
  const uintptr_t *end =
      trace->places[trace->depth > SEARCHED_FRAMES ? SEARCHED_FRAMES : trace->depth - 1];
  uintptr_t found = 0;
  for (int count = 0; word < end && count < SEARCHED_WORDS; word++, count++) {
    if (*word % 16 || *word >> 47 || *word < PAGE_BYTES || *word == found ||
        !look_at(&object, *word, sizeof object))
      continue;
    if (!(object.array_data == data && is_live(&object, "numpy.ndarray")) &&
        !(object.record_data == data && is_live(&object, "numpy.void")))
      continue;
    if (found) return NULL; /* Two views of the same bytes: either may be meant. */
    found = *word;
  }
  return (void *)found;
}
