/* The shim is the OpenCL library inside the user's program. It sends each call's arguments to the
 * device, a process of its own, and follows the instructions that come back. It judges no call: it
 * takes a shortcut only where the device has permitted one. native/protocol.py describes the
 * messages, and native/api_table.py the calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol.h"

#define EXPORTED __attribute__((visibility("default")))

enum { CL_SUCCESS = 0, CL_OUT_OF_RESOURCES = -5, CL_OUT_OF_HOST_MEMORY = -6 };

/* Adds a word to a hash. */
static inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
  hash ^= hash >> 32;
  hash *= 0xd6e8feb86659fd93u;
  return hash ^ hash >> 29;
}

/* entries.c, which is generated */

enum { MOST_ARRAYS = 4 };

/* An array argument, whose contents are sent with the call. Arguments are named by index. */
typedef struct {
  int8_t argument;
  int8_t count_argument; /* -1 if it always has `bound` elements */
  uint8_t element_size;
  uint32_t bound; /* with more elements than this, it is sent empty */
} Array;

/* How a call may avoid a round trip to the device: the marks of native/api_table.py. */
typedef enum {
  SHORTCUT_NONE,
  SHORTCUT_REPEATABLE,
  SHORTCUT_SETTER,
  SHORTCUT_LAUNCH,
  SHORTCUT_RETAIN,
  SHORTCUT_RELEASE,
  SHORTCUT_WAIT,
  SHORTCUT_READ,
  SHORTCUT_WRITE,
  SHORTCUT_COPY,
  SHORTCUT_FILL,
  SHORTCUT_QUERY,
  SHORTCUT_STATUS,
  SHORTCUT_TIMES,
} Shortcut;

/* The indices of the arguments of a read or a write, of a copy, and of a fill. */
enum { TRANSFER_BLOCKING = 2, TRANSFER_OFFSET, TRANSFER_SIZE, TRANSFER_POINTER };
enum { COPY_SOURCE_OFFSET = 3, COPY_TARGET_OFFSET, COPY_SIZE };
enum { FILL_PATTERN_SIZE = 3, FILL_OFFSET, FILL_SIZE };

/* One entry point of native/api_table.py. */
typedef struct {
  uint16_t number;
  uint8_t argument_count;
  uint16_t handles; /* a bit for each argument that is a handle */
  uint8_t array_count;
  Array arrays[MOST_ARRAYS];
  bool enqueues; /* its last arguments are a count, a wait list and the place for an event */
  bool launches; /* it enqueues, and its second argument is a kernel */
  bool creates;  /* it returns a new handle */
  bool takes_event; /* its first argument is an event */
  Shortcut shortcut;
} Entry;

typedef struct {
  int32_t status;
  void *value;
} Result;

extern void *const dispatch[];
EXPORTED int32_t clGetPlatformIDs(uint32_t num_entries, void *platforms, void *num_platforms);

/* icd.c */

EXPORTED void *clGetExtensionFunctionAddress(const char *name);
EXPORTED void *clGetExtensionFunctionAddressForPlatform(void *platform, const char *name);

/* handles.c */

extern Slot platform_slot, device_slot;

typedef struct {
  const char *name;
  void *address;
} NamedFunction;
/* Those that a program asks for by name. The last has no name. */
extern const NamedFunction extension_functions[];
Slot *handle_new(void);
/* Null unless it is a handle of ours that has references. */
Slot *handle_alive(uint64_t handle);
void handles_after_fork(void);

/* sites.c and python.c */

enum { NATIVE_DEPTH = 64, KEPT_TRACES = 32, KEPT_SITES = 1024, KEPT_PLACES = 512 };
/* The Python frames that are always taken, and how far to go on in search of the user's own. */
enum { PYTHON_DEPTH = 16, PYTHON_SEARCH_DEPTH = 1000 };

/* A native call stack, cached so that it need not be unwound again. */
typedef struct {
  void *stack_pointer;
  int depth;
  bool holds_no_lock; /* the caller is PyOpenCL, so it is safe to wait for the GIL */
  uint64_t hash;
  uintptr_t addresses[NATIVE_DEPTH];
  uintptr_t *places[NATIVE_DEPTH]; /* where on the stack each address lay */
} Trace;

/* What is known of a place in Python code, since finding its line takes microseconds. */
typedef struct {
  void *code; /* with a reference, so that no other code object gets its address */
  int instruction;
  int line;
  bool is_library;
  uint64_t hash; /* of its file and line */
} PythonPlace;

/* One thread's caches of call stacks. */
typedef struct {
  Trace traces[KEPT_TRACES];
  unsigned next_trace;
  const Trace *trace; /* that of the last call */
  PythonPlace places[KEPT_PLACES];
  uint64_t described[KEPT_SITES]; /* the hashes of stacks that the device already knows */
  size_t length;
  char text[32768]; /* for each frame: language, file, position and function, each ended by a 0 */
} Sites;

void sites_prepare(void);
/* Identifies the current call stack. If that is new, its description is left in `text`. */
uint64_t site_identify(Sites *sites, void *return_address);
void site_add_frame(Sites *sites, const char *language, const char *file, uint64_t position,
                    const char *function);
/* Writes an address as a frame of a site, if it lies in a loaded file. Returns the text's length. */
size_t describe_address(char *text, size_t room, uintptr_t address, const char *function);
/* The addresses of the loaded file that holds `address`. */
void module_range(uintptr_t address, uintptr_t *start, uintptr_t *end);
void python_prepare(void);
/* Writes `repr((array.dtype.descr, array.shape))`, and returns its length, or else 0. */
size_t python_describe_array(void *array, char *text, size_t room);
/* Mixes this thread's Python frames into the trace's hash, and perhaps describes them. */
uint64_t python_frames(const Trace *trace, Sites *sites, bool describes);

/* connection.c */

typedef struct {
  const Entry *entry; /* null between calls */
  const uint64_t *arguments;
  uint64_t site;
} PresentCall;

typedef struct Thread {
  struct Thread *next;
  int socket;
  uint32_t number; /* counts the threads that have made calls, from 1 */
  PresentCall call;
  Sites sites;
} Thread;

/* Connects if need be. Null if there is no device. */
Thread *this_thread(void);
/* Null if this thread has made no call. */
Thread *known_thread(void);
uint32_t calling_threads(void);
bool is_our_socket(uint64_t descriptor);
int heap_descriptor(void);
void device_lost(void);
bool send_all(int socket, const void *data, size_t size);

/* ring.c */

/* A copy that the shim makes in the place of the device. */
typedef struct {
  void *target;
  const void *source;
  size_t size;
} Copy;

bool ring_attach(int file, int doorbell);
void ring_after_fork(void);
bool ring_checks_host(void);
/* Hands a call over without waiting. False if there is no room for it. */
bool ring_post(const void *call, size_t size, bool is_command);
/* Waits until every command has run, makes the copy if there is one, and posts the call as a record
 * of that. False, with nothing done, unless the fast path gets that far soon. */
bool ring_post_when_idle(const void *call, size_t size, const Copy *copy);
/* The times of a complete event, if the device has published them lately. */
bool ring_event_times(uint64_t event, EventTimes *times);
/* These enclose each round trip, since its command does not pass through the ring. */
void ring_begin_round_trip(void);
void ring_end_round_trip(void);

/* instructions.c */

/* What the device gave with DO_REMEMBER. */
typedef struct {
  uint64_t size;
  char bytes[LONGEST_ANSWER];
} Answer;

typedef struct {
  Result result;
  Answer answer;
  int permit;           /* a PERMIT_ constant, or 0 */
  uint64_t permit_salt; /* the salt for which the permit holds: see permits.c */
} Reply;

/* Follows the device's instructions until it says to return. False if the device has gone. With
 * `expected_soon` it polls for a while before it blocks. */
bool obey(int socket, bool expected_soon, Reply *reply);

/* permits.c */

size_t array_size(const Array *array, const uint64_t *arguments);
/* A hash of the value that a setter stores. */
uint64_t contents_hash(const Entry *entry, const uint64_t *arguments);
uint64_t permits_salt(void);
void permits_revoke(void);
void permit_grant(const Entry *entry, const uint64_t *arguments, const Reply *reply);
/* The hash of the whole call if it is permitted, and otherwise 0. */
uint64_t permit_for(const Entry *entry, const uint64_t *arguments);
/* Whether the call has a PERMIT_ANSWER, and that answer. */
bool permit_answer(const Entry *entry, const uint64_t *arguments, Answer *answer);
void permits_after_fork(void);

/* shortcuts.c */

typedef enum {
  BY_SOCKET,
  BY_RING,
  BY_RING_WHEN_IDLE, /* see ring_post_when_idle */
  ANSWERED,          /* it has succeeded, and the device need not hear of it */
} Route;

/* A call must then be sent by that route or by the socket, since its effect is noted here. */
Route route_for(const Entry *entry, const uint64_t *arguments, Copy *copy);
/* Learns from a call that has succeeded on the socket, whichever route was chosen for it. */
void shortcuts_learn(const Entry *entry, const uint64_t *arguments, Route route,
                     const Reply *reply);

/* sensing.c: see host.h */

/* The route that a call must take for the sensors' sake, if it could take `route`. */
Route sensing_route(const Thread *thread, const Entry *entry, const uint64_t *arguments,
                    Route route);
/* The device looks closely at the first value or array that each place in the program gives it. */
Route sensing_route_of_new_site(const Entry *entry, Route route);
void sensing_enter_call(Thread *thread);
void sensing_leave_call(Thread *thread);
/* The thread's call was a wait or a transfer, and the shim has served it. */
void sensing_served_by_shim(Thread *thread);
/* Any answer may tell the program that the transfers which the shim made itself are complete. */
void sensing_before_round_trip(void);
/* These enclose each store of the shim's into the program's memory. */
void sensing_before_copy(const void *target, size_t target_size, const void *source,
                         size_t source_size);
void sensing_after_copy(const void *target, size_t size);
void sensing_obey(uint16_t code, const uint64_t *words);
void sensing_thread_ended(const Thread *thread);
void sensing_after_fork(void);

/* questions.c and threads.c */

/* Returns the length of the answer. */
size_t answer_question(uint16_t code, const uint64_t *words, char *answer, size_t room);
/* Gives its start as a string. False if it is empty or cannot be read. */
bool read_small_file(const char *path, char *text, size_t room);

/* calls.c */

Result forward(const Entry *entry, const uint64_t *arguments, void *return_address);
