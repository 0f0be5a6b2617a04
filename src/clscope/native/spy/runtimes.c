/* Loads the runtimes, and stands in for them as the loader's one ICD. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "spy.h"

#define EXPORTED __attribute__((visibility("default")))

enum { INVALID_VALUE = -30, PLATFORM_NOT_FOUND = -1001, PLATFORM_VERSION = 0x0901 };

typedef int32_t Query(Handle, uint32_t, size_t, void *, size_t *);

static char folder[PATH_MAX];
static Handle platforms[MOST_PLATFORMS];
static Runtime runtimes[MOST_PLATFORMS];
static uint32_t platform_count, runtime_count;

Runtime *runtime_of(Handle handle) {
  for (uint32_t i = 0; i < runtime_count; i++)
    if (runtimes[i].dispatch == handle->dispatch) return &runtimes[i];
  return NULL;
}

int32_t query(int slot, Handle handle, uint32_t name, size_t capacity, void *value,
                     size_t *size) {
  return ((Query *)handle->dispatch[slot])(handle, name, capacity, value, size);
}

uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* The file is not kept open, since the program may close descriptors that are not its own. */
char *map_own_file(const char *name, size_t start, size_t size) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%d.%s", folder, getpid(), name);
  int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | (start ? 0 : O_TRUNC), 0600);
  if (file < 0) return NULL;
  void *mapped = posix_fallocate(file, start, size)
                     ? MAP_FAILED
                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
  close(file);
  return mapped == MAP_FAILED ? NULL : mapped;
}

void save(unsigned number, const char *kind, const void *data, size_t size) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%d.%u.%s", folder, getpid(), number, kind);
  FILE *file = fopen(path, "we");
  if (!file) return;
  fwrite(data, 1, size, file);
  fclose(file);
}

void patch_slot(Runtime *runtime, int slot, void *ours) {
  int needed = slot >= SLOT_clCreateBufferWithProperties        ? 30
             : slot >= SLOT_clCloneKernel                       ? 21
             : slot >= SLOT_clCreateCommandQueueWithProperties ? 20 : 0;
  if (runtime->version < needed) return;
  void **entry = &runtime->dispatch[slot];
  uintptr_t page_size = sysconf(_SC_PAGESIZE);
  void *page = (void *)((uintptr_t)entry & -page_size);
  runtime->real[slot] = *entry;
  if (*entry && mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0) *entry = ours;
}

static void intercept(Handle platform, const char *options, char keeps) {
  if (runtime_of(platform)) return;
  char version[1024] = "";
  int major = 1, minor = 2;
  query(SLOT_clGetPlatformInfo, platform, PLATFORM_VERSION, sizeof version - 1, version, NULL);
  sscanf(version, "OpenCL %d.%d", &major, &minor);
  Runtime *runtime = &runtimes[runtime_count++];
  *runtime = (Runtime){platform->dispatch, strdup(options), keeps, 10 * major + minor, {0}};
  intercept_builds(runtime);
  intercept_calls(runtime);
}

static void load(const char *library, const char *options, char keeps) {
  void *loaded = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  void *(*look_up)(const char *) = loaded ? dlsym(loaded, "clGetExtensionFunctionAddress") : NULL;
  int32_t (*list)(uint32_t, Handle *, uint32_t *) =
      look_up ? look_up("clIcdGetPlatformIDsKHR") : NULL;
  uint32_t count = 0;
  if (!list || list(0, NULL, &count) || !count || count > MOST_PLATFORMS - platform_count) return;
  if (list(count, &platforms[platform_count], NULL)) return;
  while (count--) intercept(platforms[platform_count++], options, keeps);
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
    if (i == 2) load(fields[0], fields[1], *fields[2]);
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
