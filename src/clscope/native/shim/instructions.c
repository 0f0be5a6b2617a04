/* The interpreter of the device's instructions (see native/protocol.py). They do whatever needs the
 * program's own memory, files or threads. */
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shim.h"

enum { POLLS_BEFORE_SLEEP = 100, PAGE = 4096 };

/* With `expected_soon` it polls first, since most answers come sooner than a sleeping thread could
 * be woken. */
static ssize_t receive_some(int socket, void *data, size_t size, bool expected_soon) {
  for (int poll = 0; expected_soon && poll < POLLS_BEFORE_SLEEP; poll++) {
    ssize_t received = recv(socket, data, size, MSG_DONTWAIT);
    if (received >= 0) return received;
    sched_yield();
  }
  return TEMP_FAILURE_RETRY(recv(socket, data, size, 0));
}

/* Returns `buffer`, or memory to free if the packet is larger; null if the device has gone.
 * The device sends one packet at a time, so this never reads into the next. */
static char *receive_packet(int socket, bool expected_soon, char *buffer, size_t buffer_size,
                            uint32_t *length) {
  size_t held = 0;
  while (held < sizeof *length) {
    ssize_t received = receive_some(socket, buffer + held, buffer_size - held, expected_soon);
    if (received <= 0) return NULL;
    held += received;
  }
  memcpy(length, buffer, sizeof *length);
  char *packet = buffer;
  if (*length > buffer_size) {
    if (!(packet = malloc(*length))) return NULL;
    memcpy(packet, buffer, held);
  }
  while (held < *length) {
    ssize_t received = receive_some(socket, packet + held, *length - held, false);
    if (received <= 0) {
      if (packet != buffer) free(packet);
      return NULL;
    }
    held += received;
  }
  return packet;
}

static bool answer(int socket, const void *data, uint64_t size) {
  char buffer[256];
  if (size > sizeof buffer - sizeof size)
    return send_all(socket, &size, sizeof size) && send_all(socket, data, size);
  memcpy(mempcpy(buffer, &size, sizeof size), data, size);
  return send_all(socket, buffer, sizeof size + size);
}

static bool answer_address(int socket, const void *address) {
  return answer(socket, &address, sizeof address);
}

/* Sends the program's memory through a copy, so that a wild pointer faults in the program as it
 * would on any runtime. */
static bool answer_memory(int socket, const void *address, size_t size) {
  void *copy = malloc(size + 1);
  bool sent = copy && answer(socket, memcpy(copy, address, size), size);
  free(copy);
  return sent;
}

static bool answer_directory(int socket) {
  char *path = getcwd(NULL, 0);
  bool sent = path ? answer(socket, path, strlen(path)) : answer(socket, "/", 1);
  free(path);
  return sent;
}

static void *map_arena(uint64_t offset, uint64_t size, void *preferred) {
  void *address =
      mmap(preferred, size, PROT_READ | PROT_WRITE, MAP_SHARED, heap_descriptor(), offset);
  if (address == MAP_FAILED) return NULL;
  madvise(address, size, MADV_HUGEPAGE);
  return address;
}

/* `side` is a box's start and its two pitches. */
static size_t span_of(const uint64_t *side, const uint64_t *extent) {
  return (extent[2] - 1) * side[2] + (extent[1] - 1) * side[1] + extent[0];
}

static void copy_box(const uint64_t *words) {
  const uint64_t *target = words, *source = words + 3, *extent = words + 6;
  sensing_before_copy((void *)*target, span_of(target, extent), (void *)*source,
                      span_of(source, extent));
  for (uint64_t slice = 0; slice < extent[2]; slice++)
    for (uint64_t row = 0; row < extent[1]; row++)
      memmove((void *)(target[0] + row * target[1] + slice * target[2]),
              (void *)(source[0] + row * source[1] + slice * source[2]), extent[0]);
  sensing_after_copy((void *)*target, span_of(target, extent));
}

static void store_bytes(void *target, const void *source, size_t size) {
  sensing_before_copy(target, size, NULL, 0);
  memcpy(target, source, size);
  sensing_after_copy(target, size);
}

/* Out of line, so that only these questions need so much of the stack. */
__attribute__((noinline))
static bool answer_for_sensors(int socket, uint16_t code, const uint64_t *words) {
  char text[16384];
  return answer(socket, text, answer_question(code, words, text, sizeof text));
}

/* Leaves equal pages unwritten, since the target may be read-only memory. */
static void copy_changed_pages(char *target, const char *source, size_t size) {
  sensing_before_copy(target, size, NULL, 0);
  for (size_t at = 0; at < size; at += PAGE) {
    size_t run = size - at < PAGE ? size - at : PAGE;
    if (memcmp(target + at, source + at, run)) memcpy(target + at, source + at, run);
  }
  sensing_after_copy(target, size);
}

typedef enum { GO_ON, RETURNED, BROKEN } Progress;

static Progress execute(int socket, InstructionHeader header, const uint64_t *words,
                        const char *payload, Reply *reply) {
  void *address = (void *)words[0];
  bool sent = true;
  switch (header.code) {
    case DO_WRITE: store_bytes(address, payload, header.payload_length); break;
    case DO_COPY: copy_box(words); break;
    case DO_UPDATE: copy_changed_pages(address, (const char *)words[1], words[2]); break;
    case DO_PRINT:
      fwrite(payload, 1, header.payload_length, stdout);
      fflush(stdout);
      break;
    case DO_UNMAP: munmap(address, words[1]); break;
    case DO_CALL:
      /* Every callback takes up to four integers or pointers, which the ABI passes alike. */
      ((void (*)(uint64_t, uint64_t, uint64_t, uint64_t))address)(words[1], words[2], words[3],
                                                                  words[4]);
      break;
    case DO_REVOKE:
      permits_revoke();
      reply->permit_salt = permits_salt();
      break;
    case DO_REMEMBER:
      if (header.payload_length > LONGEST_ANSWER) return BROKEN;
      memcpy(reply->answer.bytes, payload, reply->answer.size = header.payload_length);
      break;
    case DO_RETURN:
      reply->result = (Result){(int32_t)words[0], (void *)words[1]};
      reply->permit = words[2];
      return RETURNED;
    case ASK_DONE: sent = answer(socket, "", 0); break;
    case ASK_READ: sent = answer_memory(socket, address, words[1]); break;
    case ASK_STRING: sent = answer(socket, address, strlen(address)); break;
    case ASK_MAP:
      sent = answer_address(socket, map_arena(words[0], words[1], (void *)words[2]));
      break;
    case ASK_HANDLE: sent = answer_address(socket, handle_new()); break;
    case ASK_DIRECTORY: sent = answer_directory(socket); break;
    case DO_WATCH ... DO_SETTLE: sensing_obey(header.code, words); break;
    case ASK_BLOCK ... ASK_BLOCKED: sent = answer_for_sensors(socket, header.code, words); break;
    default: return BROKEN;
  }
  return sent ? GO_ON : BROKEN;
}

bool obey(int socket, bool expected_soon, Reply *reply) {
  Progress progress = GO_ON;
  while (progress == GO_ON) {
    char buffer[1024];
    uint32_t length;
    char *packet = receive_packet(socket, expected_soon, buffer, sizeof buffer, &length);
    if (!packet) return false;
    for (const char *at = packet + sizeof length; at < packet + length && progress != BROKEN;) {
      InstructionHeader header;
      uint64_t words[9] = {0}; /* DO_COPY has the most. */
      memcpy(&header, at, sizeof header);
      memcpy(words, at + sizeof header, header.word_count * sizeof *words);
      at += sizeof header + header.word_count * sizeof *words;
      Progress step = execute(socket, header, words, at, reply);
      if (step != GO_ON) progress = step;
      at += header.payload_length;
    }
    if (packet != buffer) free(packet);
  }
  return progress == RETURNED;
}
