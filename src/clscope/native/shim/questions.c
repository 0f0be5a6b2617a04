/* Answers the device's questions about the program's memory and threads: see native/protocol.py. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host.h"

enum { DESCRIBED_FRAMES = 12 };

static size_t answer_block(char *answer, size_t room, const uint64_t *words) {
  const Thread *thread = thread_in_call();
  /* Python's heap is large, and PyOpenCL checks the sizes of arrays itself. */
  bool is_thorough = words[2] && !(thread && thread->sites.trace->holds_no_lock);
  sensing_lock();
  Block block = block_at(words[0], words[1], is_thorough);
  sensing_unlock();
  memcpy(answer, &block, sizeof block);
  if (block.kind || !is_thorough) return sizeof block;
  return sizeof block + describe_address(answer + sizeof block, room - sizeof block, words[0], "");
}

static size_t answer_frames(char *answer, size_t room) {
  const Thread *thread = thread_in_call();
  if (!thread || !thread->sites.trace->stack_pointer) return 0;
  const Trace *trace = thread->sites.trace;
  size_t length = 0;
  for (int i = 0; i + 1 < trace->depth && i < DESCRIBED_FRAMES; i++) {
    char places[80];
    snprintf(places, sizeof places, "%" PRIuPTR " %" PRIuPTR " %" PRIuPTR,
             (uintptr_t)(trace->places[i] + 1), (uintptr_t)(trace->places[i + 1] + 1),
             trace->addresses[i + 1]);
    length += describe_address(answer + length, room - length, trace->addresses[i], places);
  }
  return length;
}

static size_t answer_argument(char *answer, const uint64_t *words) {
  const Thread *thread = thread_in_call();
  if (!thread || words[0] >= thread->call.entry->argument_count) return 0;
  memcpy(answer, &thread->call.arguments[words[0]], 8);
  return 8;
}

static size_t answer_numpy(char *answer, size_t room, uintptr_t data) {
  const Thread *thread = thread_in_call();
  void *object = thread ? numpy_object_of(thread, data) : NULL;
  return object ? python_describe_array(object, answer, room) : 0;
}

static size_t answer_difference(char *answer, const char *one, const char *other, size_t size) {
  uint64_t range[2] = {0, size};
  if (!memcmp(one, other, size)) return 0;
  while (range[0] + 1 < size && one[range[0]] == other[range[0]]) range[0]++;
  while (range[1] > range[0] + 1 && one[range[1] - 1] == other[range[1] - 1]) range[1]--;
  memcpy(answer, range, sizeof range);
  return sizeof range;
}

size_t answer_question(uint16_t code, const uint64_t *words, char *answer, size_t room) {
  switch (code) {
    case ASK_BLOCK: return answer_block(answer, room, words);
    case ASK_FRAMES: return answer_frames(answer, room);
    case ASK_ARGUMENT: return answer_argument(answer, words);
    case ASK_NUMPY: return answer_numpy(answer, room, words[0]);
    case ASK_PEEK: return words[1] <= room && peek(answer, words[0], words[1]) ? words[1] : 0;
    case ASK_DIFFERENCE:
      return answer_difference(answer, (const char *)words[0], (const char *)words[1], words[2]);
    default: return (*answer = others_are_blocked()), 1;
  }
}
