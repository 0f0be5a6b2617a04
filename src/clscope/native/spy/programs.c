/* Adds options to each build, and keeps each program's source and binary. */
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spy.h"

enum {
  INVALID_BUILD_OPTIONS = -43,
  INVALID_COMPILER_OPTIONS = -66,
  PROGRAM_SOURCE = 0x1164,
  PROGRAM_BINARY_SIZES = 0x1165,
  PROGRAM_BINARIES = 0x1166,
  KERNEL_PROGRAM = 0x1194,
};

/* PoCL 3.1 links its builtins to the debug records of their declarations. That is invalid, so LLVM
 * drops all lines when the program comes from PoCL's cache. This keeps those records from being made. */
#define UNDESCRIBED_BUILTINS " -Doverloadable=overloadable,nodebug"

typedef int32_t Release(Handle);
typedef int32_t Build(Handle, uint32_t, void *, const char *, void *, void *);
typedef int32_t Compile(Handle, uint32_t, void *, const char *, uint32_t, void *, void *, void *,
                        void *);
typedef Handle Link(Handle, uint32_t, void *, const char *, uint32_t, void *, void *, void *,
                    int32_t *);

typedef struct Program {
  struct Program *earlier;
  Handle handle;
  unsigned number;
  bool is_saved;
} Program;

/* A build that is about to start. */
typedef struct {
  unsigned number;
  char *options; /* With ours added, or null if there is nothing to add. */
} Noted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Program *latest;

/* Numbers the program, and saves the working directory and the stack from `caller` on. */
static unsigned note_program(Handle handle, void *caller) {
  Program *program = calloc(1, sizeof *program);
  if (!program) return 0;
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
  return program->number;
}

/* FNV-1a. */
static uint64_t hash_of(const char *text) {
  uint64_t hash = 0xcbf29ce484222325u;
  while (*text) hash = (hash ^ (unsigned char)*text++) * 0x100000001b3u;
  return hash;
}

/* Saves the source too. A program that came as a binary takes no options of ours. */
static Noted note_source(Handle handle, const char *options, void *caller) {
  const Runtime *runtime = runtime_of(handle);
  Noted noted = {note_program(handle, caller), NULL};
  size_t size = 0;
  query(SLOT_clGetProgramInfo, handle, PROGRAM_SOURCE, 0, NULL, &size);
  char *source = size > 1 ? calloc(size + 1, 1) : NULL, key[96] = "";
  if (source && query(SLOT_clGetProgramInfo, handle, PROGRAM_SOURCE, size, source, NULL) == 0) {
    save(noted.number, "source", source, size - 1);
    if (runtime->keeps == KEEPS_OWN_CACHE)
      snprintf(key, sizeof key, " -D__CLSCOPE_TEXT=%" PRIu64 "%s", hash_of(source),
               strstr(source, "overloadable") ? "" : UNDESCRIBED_BUILTINS);
    if (*runtime->options &&
        asprintf(&noted.options, "%s%s %s", runtime->options, key, options ? options : "") < 0)
      noted.options = NULL;
    save(noted.number, "options", noted.options ?: options ?: "", strlen(noted.options ?: options ?: ""));
  }
  free(source);
  return noted;
}

/* Returns whether there was one. */
static bool save_binary(const Program *program) {
  size_t sizes[MOST_PLATFORMS] = {0};
  void *binaries[MOST_PLATFORMS] = {0};
  size_t used = 0;
  if (query(SLOT_clGetProgramInfo, program->handle, PROGRAM_BINARY_SIZES, sizeof sizes, sizes,
            &used))
    return false;
  bool is_saved = false;
  size_t count = used / sizeof *sizes;
  for (size_t i = 0; i < count; i++) binaries[i] = malloc(sizes[i] + 1);
  if (query(SLOT_clGetProgramInfo, program->handle, PROGRAM_BINARIES, used, binaries, NULL) == 0)
    for (size_t i = 0; i < count; i++)
      if (sizes[i] && binaries[i]) {
        save(program->number, "binary", binaries[i], sizes[i]);
        is_saved = true;
      }
  for (size_t i = 0; i < count; i++) free(binaries[i]);
  return is_saved;
}

/* Returns the program's number. */
static unsigned note_use(const Runtime *runtime, Handle handle) {
  pthread_mutex_lock(&lock);
  Program *program = latest;
  while (program && program->handle != handle) program = program->earlier;
  /* The binary is not saved after its build, since one with a callback may not have ended. Nor can it
   * wait for a launch: a runtime may not answer for a program that has been released. */
  if (program && !program->is_saved && runtime->keeps == KEEPS_BINARIES)
    program->is_saved = save_binary(program);
  pthread_mutex_unlock(&lock);
  return program ? program->number : 0;
}

unsigned program_of(const Runtime *runtime, Handle kernel) {
  Handle handle = NULL;
  query(SLOT_clGetKernelInfo, kernel, KERNEL_PROGRAM, sizeof handle, &handle, NULL);
  return note_use(runtime, handle);
}

static int32_t release(Handle program) {
  if (before_release) before_release();
  note_use(runtime_of(program), program);
  return REAL(Release, program, clReleaseProgram)(program);
}

static int32_t build(Handle program, uint32_t count, void *devices, const char *options,
                     void *notify, void *data) {
  Build *real = REAL(Build, program, clBuildProgram);
  Noted noted = note_source(program, options, __builtin_return_address(0));
  uint64_t begun = now();
  int32_t status = real(program, count, devices, noted.options ?: options, notify, data);
  if (noted.options && status == INVALID_BUILD_OPTIONS)
    status = real(program, count, devices, options, notify, data);
  if (note_build)
    note_build(begun, SLOT_clBuildProgram, noted.number, options, __builtin_return_address(0));
  free(noted.options);
  return status;
}

static int32_t compile(Handle program, uint32_t count, void *devices, const char *options,
                       uint32_t header_count, void *headers, void *names, void *notify,
                       void *data) {
  Compile *real = REAL(Compile, program, clCompileProgram);
  Noted noted = note_source(program, options, __builtin_return_address(0));
  uint64_t begun = now();
  int32_t status = real(program, count, devices, noted.options ?: options, header_count, headers,
                        names, notify, data);
  if (noted.options && (status == INVALID_COMPILER_OPTIONS || status == INVALID_BUILD_OPTIONS))
    status = real(program, count, devices, options, header_count, headers, names, notify, data);
  if (note_build)
    note_build(begun, SLOT_clCompileProgram, noted.number, options, __builtin_return_address(0));
  free(noted.options);
  return status;
}

static Handle link_programs(Handle context, uint32_t count, void *devices, const char *options,
                            uint32_t input_count, void *inputs, void *notify, void *data,
                            int32_t *status) {
  Link *real = REAL(Link, context, clLinkProgram);
  uint64_t begun = now();
  Handle program = real(context, count, devices, options, input_count, inputs, notify, data, status);
  unsigned number = program ? note_program(program, __builtin_return_address(0)) : 0;
  if (note_build)
    note_build(begun, SLOT_clLinkProgram, number, options, __builtin_return_address(0));
  return program;
}

void intercept_builds(Runtime *runtime) {
  patch_slot(runtime, SLOT_clBuildProgram, build);
  patch_slot(runtime, SLOT_clCompileProgram, compile);
  patch_slot(runtime, SLOT_clLinkProgram, link_programs);
  patch_slot(runtime, SLOT_clReleaseProgram, release);
}
