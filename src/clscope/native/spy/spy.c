/* An interposer between the ICD loader and the vendors' runtimes, for `clscope crash`.
 *
 * To the loader it is one ICD with all their platforms. It replaces a few entries of their own
 * dispatch tables, to ask for line tables and to keep what turns an address into a line. All other
 * calls go straight to the runtime.
 *
 * $CLSCOPE_SPY names a folder. Its file `runtimes` has three strings for each runtime, each ended
 * by a zero byte: the library, the option that asks for line tables, and "1" if binaries are to be
 * kept. Process P writes P.N.source, P.N.directory, P.N.stack and P.N.binary for its Nth program,
 * and in P.launch the number of the program and the name of the kernel that it enqueued last.
 * If a wait then fails as it does after a fault on a GPU, P.0.fault has the call and its status.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "slots.h"

#define EXPORTED __attribute__((visibility("default")))

enum {
  MOST_PLATFORMS = 64,
  LAUNCH_RECORD = 512,
  OUT_OF_RESOURCES = -5,
  ERROR_FOR_EVENTS = -14,
  INVALID_VALUE = -30,
  INVALID_COMMAND_QUEUE = -36,
  INVALID_BUILD_OPTIONS = -43,
  INVALID_COMPILER_OPTIONS = -66,
  PLATFORM_NOT_FOUND = -1001,
  NVIDIA_ILLEGAL_ACCESS = -9999,
  PROGRAM_SOURCE = 0x1164,
  PROGRAM_BINARY_SIZES = 0x1165,
  PROGRAM_BINARIES = 0x1166,
  KERNEL_FUNCTION_NAME = 0x1190,
  KERNEL_PROGRAM = 0x1194,
  EVENT_STATUS = 0x11D3,
};

typedef struct {
  void **dispatch;
} *Handle;

typedef int32_t Query(Handle, uint32_t, size_t, void *, size_t *);
typedef int32_t Build(Handle, uint32_t, void *, const char *, void *, void *);
typedef int32_t Compile(Handle, uint32_t, void *, const char *, uint32_t, void *, void *, void *,
                        void *);
typedef Handle Link(Handle, uint32_t, void *, const char *, uint32_t, void *, void *, void *,
                    int32_t *);
typedef int32_t Enqueue(Handle, Handle, uint32_t, void *, void *, void *, uint32_t, void *, void *);
typedef int32_t EnqueueTask(Handle, Handle, uint32_t, void *, void *);
typedef int32_t Finish(Handle);
typedef int32_t Wait(uint32_t, Handle *);
typedef int32_t Read(Handle, Handle, uint32_t, size_t, size_t, void *, uint32_t, void *, void *);
typedef void *Map(Handle, Handle, uint32_t, uint64_t, size_t, size_t, uint32_t, void *, void *,
                  int32_t *);

typedef struct {
  void **dispatch;
  char *debug_option;
  bool keeps_binaries;
  Build *build;
  Compile *compile;
  Link *link;
  Enqueue *enqueue;
  EnqueueTask *enqueue_task;
  Finish *finish;
  Wait *wait;
  Read *read;
  Map *map;
} Runtime;

typedef struct Program {
  struct Program *earlier;
  Handle handle;
  unsigned number;
  bool was_launched;
} Program;

static char folder[PATH_MAX];
static Handle platforms[MOST_PLATFORMS];
static Runtime runtimes[MOST_PLATFORMS];
static uint32_t platform_count, runtime_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Program *latest;
static char *launch_record;
static pid_t launch_record_owner;

static Runtime *runtime_of(Handle handle) {
  for (uint32_t i = 0; i < runtime_count; i++)
    if (runtimes[i].dispatch == handle->dispatch) return &runtimes[i];
  return NULL;
}

static int32_t query(int slot, Handle handle, uint32_t name, size_t capacity, void *value,
                     size_t *size) {
  return ((Query *)handle->dispatch[slot])(handle, name, capacity, value, size);
}

static void save(unsigned number, const char *kind, const void *data, size_t size) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%d.%u.%s", folder, getpid(), number, kind);
  FILE *file = fopen(path, "we");
  if (!file) return;
  fwrite(data, 1, size, file);
  fclose(file);
}

char *describe_stack(void *return_address, size_t *size);

/* Numbers the program, and saves its source, the working directory and the stack from `caller` on.
 * Returns whether it has source: a program that came as a binary takes no options of ours. */
static bool note_program(Handle handle, void *caller) {
  Program *program = calloc(1, sizeof *program);
  if (!program) return false;
  pthread_mutex_lock(&lock);
  *program = (Program){latest, handle, latest ? latest->number + 1 : 1, false};
  latest = program;
  pthread_mutex_unlock(&lock);

  char directory[PATH_MAX];
  if (getcwd(directory, sizeof directory))
    save(program->number, "directory", directory, strlen(directory));
  size_t size = 0;
  char *stack = describe_stack(caller, &size);
  if (stack) save(program->number, "stack", stack, size);
  free(stack);
  size = 0;
  query(SLOT_clGetProgramInfo, handle, PROGRAM_SOURCE, 0, NULL, &size);
  char *source = size > 1 ? malloc(size) : NULL;
  bool has_source =
      source && query(SLOT_clGetProgramInfo, handle, PROGRAM_SOURCE, size, source, NULL) == 0;
  if (has_source) save(program->number, "source", source, size - 1);
  free(source);
  return has_source;
}

static void save_binary(const Program *program) {
  size_t sizes[MOST_PLATFORMS] = {0};
  void *binaries[MOST_PLATFORMS] = {0};
  size_t used = 0;
  if (query(SLOT_clGetProgramInfo, program->handle, PROGRAM_BINARY_SIZES, sizeof sizes, sizes,
            &used))
    return;
  size_t count = used / sizeof *sizes;
  for (size_t i = 0; i < count; i++) binaries[i] = malloc(sizes[i] + 1);
  if (query(SLOT_clGetProgramInfo, program->handle, PROGRAM_BINARIES, used, binaries, NULL) == 0)
    for (size_t i = 0; i < count; i++)
      if (sizes[i] && binaries[i]) save(program->number, "binary", binaries[i], sizes[i]);
  for (size_t i = 0; i < count; i++) free(binaries[i]);
}

/* Mapped memory costs a launch no system call, and is still there after a crash. */
static char *map_launch_record(void) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%d.launch", folder, getpid());
  int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return NULL;
  void *record = posix_fallocate(file, 0, LAUNCH_RECORD)
                     ? MAP_FAILED
                     : mmap(NULL, LAUNCH_RECORD, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return record == MAP_FAILED ? NULL : record;
}

static void note_launch(const Runtime *runtime, Handle kernel) {
  char name[LAUNCH_RECORD - 16] = "";
  Handle handle = NULL;
  if (!kernel || kernel->dispatch != runtime->dispatch) return;
  query(SLOT_clGetKernelInfo, kernel, KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  query(SLOT_clGetKernelInfo, kernel, KERNEL_PROGRAM, sizeof handle, &handle, NULL);

  pthread_mutex_lock(&lock);
  Program *program = latest;
  while (program && program->handle != handle) program = program->earlier;
  /* The binary is saved at the first launch, since a build with a callback may return before it has
   * ended. */
  if (program && !program->was_launched && runtime->keeps_binaries) save_binary(program);
  if (program) program->was_launched = true;
  if (launch_record_owner != getpid()) {
    launch_record_owner = getpid();
    launch_record = map_launch_record();
  }
  if (launch_record)
    snprintf(launch_record, LAUNCH_RECORD, "%u %s", program ? program->number : 0, name);
  pthread_mutex_unlock(&lock);
}

/* Null if there is nothing to add. The caller frees it. */
static char *with_debug_option(Handle program, const char *options, void *caller) {
  const char *option = runtime_of(program)->debug_option;
  char *joined;
  if (!note_program(program, caller) || !*option) return NULL;
  return asprintf(&joined, "%s %s", option, options ? options : "") < 0 ? NULL : joined;
}

static int32_t build(Handle program, uint32_t count, void *devices, const char *options,
                     void *notify, void *data) {
  Build *real = runtime_of(program)->build;
  char *joined = with_debug_option(program, options, __builtin_return_address(0));
  int32_t status = real(program, count, devices, joined ? joined : options, notify, data);
  if (joined && status == INVALID_BUILD_OPTIONS)
    status = real(program, count, devices, options, notify, data);
  free(joined);
  return status;
}

static int32_t compile(Handle program, uint32_t count, void *devices, const char *options,
                       uint32_t header_count, void *headers, void *names, void *notify,
                       void *data) {
  Compile *real = runtime_of(program)->compile;
  char *joined = with_debug_option(program, options, __builtin_return_address(0));
  int32_t status = real(program, count, devices, joined ? joined : options, header_count, headers,
                        names, notify, data);
  if (joined && (status == INVALID_COMPILER_OPTIONS || status == INVALID_BUILD_OPTIONS))
    status = real(program, count, devices, options, header_count, headers, names, notify, data);
  free(joined);
  return status;
}

static Handle link_programs(Handle context, uint32_t count, void *devices, const char *options,
                            uint32_t input_count, void *inputs, void *notify, void *data,
                            int32_t *status) {
  Handle program = runtime_of(context)->link(context, count, devices, options, input_count, inputs,
                                             notify, data, status);
  if (program) note_program(program, __builtin_return_address(0));
  return program;
}

static int32_t enqueue(Handle queue, Handle kernel, uint32_t dimensions, void *offset, void *global,
                       void *local, uint32_t wait_count, void *waits, void *event) {
  Runtime *runtime = runtime_of(queue);
  note_launch(runtime, kernel);
  return runtime->enqueue(queue, kernel, dimensions, offset, global, local, wait_count, waits,
                          event);
}

static int32_t enqueue_task(Handle queue, Handle kernel, uint32_t wait_count, void *waits,
                            void *event) {
  Runtime *runtime = runtime_of(queue);
  note_launch(runtime, kernel);
  return runtime->enqueue_task(queue, kernel, wait_count, waits, event);
}

/* A fault on a GPU raises no signal. It takes the context with it, and the next wait fails. */
static int32_t note_wait(const char *call, int32_t status) {
  static bool has_faulted;
  bool is_fault = status == OUT_OF_RESOURCES || status == INVALID_COMMAND_QUEUE ||
                  status == NVIDIA_ILLEGAL_ACCESS;
  if (is_fault && launch_record && !__atomic_exchange_n(&has_faulted, true, __ATOMIC_RELAXED)) {
    char text[64];
    save(0, "fault", text, snprintf(text, sizeof text, "%s %d", call, status));
  }
  return status;
}

static int32_t finish(Handle queue) {
  return note_wait("clFinish", runtime_of(queue)->finish(queue));
}

static int32_t wait_for_events(uint32_t count, Handle *events) {
  int32_t status = note_wait("clWaitForEvents", runtime_of(*events)->wait(count, events));
  for (uint32_t i = 0; status == ERROR_FOR_EVENTS && i < count; i++) {
    int32_t own = 0;
    query(SLOT_clGetEventInfo, events[i], EVENT_STATUS, sizeof own, &own, NULL);
    note_wait("clWaitForEvents", own);
  }
  return status;
}

static int32_t read_buffer(Handle queue, Handle buffer, uint32_t blocks, size_t offset, size_t size,
                           void *to, uint32_t wait_count, void *waits, void *event) {
  return note_wait("clEnqueueReadBuffer", runtime_of(queue)->read(queue, buffer, blocks, offset, size,
                                                                  to, wait_count, waits, event));
}

static void *map_buffer(Handle queue, Handle buffer, uint32_t blocks, uint64_t flags, size_t offset,
                        size_t size, uint32_t wait_count, void *waits, void *event, int32_t *given) {
  int32_t own = 0, *status = given ? given : &own;
  void *mapped = runtime_of(queue)->map(queue, buffer, blocks, flags, offset, size, wait_count,
                                        waits, event, status);
  note_wait("clEnqueueMapBuffer", *status);
  return mapped;
}

/* Puts `ours` in a slot of a runtime's dispatch table, and returns what was there. */
static void *patch_slot(void **dispatch, int slot, void *ours) {
  uintptr_t page_size = sysconf(_SC_PAGESIZE);
  void *theirs = dispatch[slot];
  void *page = (void *)((uintptr_t)&dispatch[slot] & -page_size);
  if (theirs && mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0) dispatch[slot] = ours;
  return theirs;
}

static void intercept(Handle platform, const char *debug_option, bool keeps_binaries) {
  if (runtime_of(platform)) return;
  void **dispatch = platform->dispatch;
  runtimes[runtime_count++] = (Runtime){
      dispatch,
      strdup(debug_option),
      keeps_binaries,
      patch_slot(dispatch, SLOT_clBuildProgram, build),
      patch_slot(dispatch, SLOT_clCompileProgram, compile),
      patch_slot(dispatch, SLOT_clLinkProgram, link_programs),
      patch_slot(dispatch, SLOT_clEnqueueNDRangeKernel, enqueue),
      patch_slot(dispatch, SLOT_clEnqueueTask, enqueue_task),
      patch_slot(dispatch, SLOT_clFinish, finish),
      patch_slot(dispatch, SLOT_clWaitForEvents, wait_for_events),
      patch_slot(dispatch, SLOT_clEnqueueReadBuffer, read_buffer),
      patch_slot(dispatch, SLOT_clEnqueueMapBuffer, map_buffer),
  };
}

static void load(const char *library, const char *debug_option, bool keeps_binaries) {
  void *loaded = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  void *(*look_up)(const char *) = loaded ? dlsym(loaded, "clGetExtensionFunctionAddress") : NULL;
  int32_t (*list)(uint32_t, Handle *, uint32_t *) =
      look_up ? look_up("clIcdGetPlatformIDsKHR") : NULL;
  uint32_t count = 0;
  if (!list || list(0, NULL, &count) || !count || count > MOST_PLATFORMS - platform_count) return;
  if (list(count, &platforms[platform_count], NULL)) return;
  while (count--) intercept(platforms[platform_count++], debug_option, keeps_binaries);
}

static void load_all(void) {
  const char *given = getenv("CLSCOPE_SPY");
  char path[PATH_MAX + 64], *fields[3] = {0};
  size_t sizes[3] = {0};
  snprintf(folder, sizeof folder, "%s", given ? given : "");
  snprintf(path, sizeof path, "%s/runtimes", folder);
  FILE *file = given ? fopen(path, "re") : NULL;
  if (!file) return;
  for (int i = 0; getdelim(&fields[i], &sizes[i], 0, file) > 0; i = (i + 1) % 3)
    if (i == 2) load(fields[0], fields[1], *fields[2] == '1');
  for (int i = 0; i < 3; i++) free(fields[i]);
  fclose(file);
}

EXPORTED int32_t clIcdGetPlatformIDsKHR(uint32_t capacity, Handle *list, uint32_t *count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_all);
  if (count) *count = platform_count;
  for (uint32_t i = 0; list && i < capacity && i < platform_count; i++) list[i] = platforms[i];
  return platform_count ? 0 : PLATFORM_NOT_FOUND;
}

EXPORTED int32_t clGetPlatformInfo(Handle platform, uint32_t name, size_t capacity, void *value,
                                   size_t *size) {
  return platform ? query(SLOT_clGetPlatformInfo, platform, name, capacity, value, size)
                  : INVALID_VALUE;
}

EXPORTED void *clGetExtensionFunctionAddress(const char *name) {
  if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return clIcdGetPlatformIDsKHR;
  if (strcmp(name, "clGetPlatformInfo") == 0) return clGetPlatformInfo;
  /* A loader asks whichever ICD has the name's suffix, and that is always this one. */
  for (uint32_t i = 0; i < platform_count; i++) {
    void *(*look_up)(Handle, const char *) =
        platforms[i]->dispatch[SLOT_clGetExtensionFunctionAddressForPlatform];
    void *address = look_up ? look_up(platforms[i], name) : NULL;
    if (address) return address;
  }
  return NULL;
}
