/* Where the program made a call. A site is named by a hash of its stack, and is described to the
 * device only the first time: as files and addresses, which it turns into lines if it has to. */
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

/* From libgcc_s, if the machine has it. Without it a stack has one frame. */
static int (*unwind)(int (*)(void *, void *), void *);
static uintptr_t (*address_of_frame)(void *);
static uintptr_t (*base_of_frame)(void *);

void sites_prepare(void) {
  void *library = dlopen("libgcc_s.so.1", RTLD_NOW);
  if (library) {
    address_of_frame = dlsym(library, "_Unwind_GetIP");
    base_of_frame = dlsym(library, "_Unwind_GetCFA");
    if (address_of_frame && base_of_frame) unwind = dlsym(library, "_Unwind_Backtrace");
  }
  python_prepare();
  dlerror();
}

/* Finds the loaded file that holds `address`, and the distance by which it was relocated. */
typedef struct {
  uintptr_t address;
  uintptr_t bias;
  const char *path;
  uintptr_t end; /* of all its segments */
} ModuleSearch;

static int find_module(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  ModuleSearch *search = data;
  for (const ElfW(Phdr) *segment = module->dlpi_phdr;
       segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
    if (segment->p_type == PT_LOAD &&
        search->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
      search->bias = module->dlpi_addr;
      search->path = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
      for (segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD)
          search->end = module->dlpi_addr + segment->p_vaddr + segment->p_memsz;
      return 1;
    }
  return 0;
}

static bool is_from_pyopencl(const Trace *trace) {
  enum { LOADER_FRAMES = 2 };
  for (int i = 0; i < trace->depth && i <= LOADER_FRAMES; i++) {
    ModuleSearch search = {.address = trace->addresses[i]};
    if (dl_iterate_phdr(find_module, &search) && strstr(search.path, "/pyopencl/_cl.")) return true;
  }
  return false;
}

/* libgcc's _URC_NO_REASON and _URC_END_OF_STACK. */
enum { UNWIND_ON = 0, UNWIND_STOP = 5 };

static int add_frame(void *frame, void *data) {
  Trace *trace = data;
  uintptr_t address = address_of_frame(frame);
  if (!address) return UNWIND_STOP;
  if (trace->depth == 0 && address != trace->addresses[0]) return UNWIND_ON; /* one of ours */
  trace->addresses[trace->depth] = address;
  trace->places[trace->depth] = (uintptr_t *)base_of_frame(frame) - 1;
  return ++trace->depth < NATIVE_DEPTH ? UNWIND_ON : UNWIND_STOP;
}

/* Whether each return address of a cached trace is still in its place on the stack. That is much
 * quicker than unwinding, which takes microseconds. */
__attribute__((no_sanitize("address"))) static bool matches_stack(const Trace *trace) {
  for (int i = 0; i < trace->depth; i++)
    if (*trace->places[i] != trace->addresses[i]) return false;
  return true;
}

static const Trace *native_trace(Sites *sites, void *return_address) {
  void *stack_pointer = __builtin_frame_address(0);
  for (Trace *trace = sites->traces; trace < sites->traces + KEPT_TRACES; trace++)
    if (trace->stack_pointer == stack_pointer && matches_stack(trace)) return trace;

  Trace *trace = &sites->traces[sites->next_trace++ % KEPT_TRACES];
  trace->depth = 0;
  trace->addresses[0] = (uintptr_t)return_address;
  if (unwind) unwind(add_frame, trace);
  trace->stack_pointer = trace->depth ? stack_pointer : NULL;
  if (!trace->depth) trace->depth = 1;
  trace->holds_no_lock = is_from_pyopencl(trace);
  trace->hash = 0;
  for (int i = 0; i < trace->depth; i++) trace->hash = mix(trace->hash, trace->addresses[i]);
  return trace;
}

void module_range(uintptr_t address, uintptr_t *start, uintptr_t *end) {
  ModuleSearch search = {.address = address};
  dl_iterate_phdr(find_module, &search);
  *start = search.bias, *end = search.end;
}

static size_t write_frame(char *text, size_t room, const char *language, const char *file,
                          uint64_t position, const char *function) {
  int length =
      snprintf(text, room, "%s%c%s%c%" PRIu64 "%c%s%c", language, 0, file, 0, position, 0, function, 0);
  return length > 0 && (size_t)length < room ? length : 0;
}

void site_add_frame(Sites *sites, const char *language, const char *file, uint64_t position,
                    const char *function) {
  size_t room = sizeof sites->text - sites->length;
  sites->length += write_frame(sites->text + sites->length, room, language, file, position, function);
}

size_t describe_address(char *text, size_t room, uintptr_t address, const char *function) {
  ModuleSearch search = {.address = address};
  char path[PATH_MAX];
  if (!dl_iterate_phdr(find_module, &search) || !realpath(search.path, path)) return 0;
  return write_frame(text, room, "native", path, address - search.bias, function);
}

static void describe(Sites *sites, const Trace *trace) {
  const char *last = NULL;
  char *path = NULL;
  for (int i = 0; i < trace->depth; i++) {
    ModuleSearch search = {.address = trace->addresses[i]};
    if (!dl_iterate_phdr(find_module, &search)) continue;
    if (search.path != last) {
      free(path);
      path = realpath(last = search.path, NULL);
    }
    if (path) site_add_frame(sites, "native", path, search.address - search.bias, "");
  }
  free(path);
}

/* Looks a site up, and adds it. It may be in any of a few places, so that two sites of one loop do
 * not keep evicting each other. */
static bool was_described(Sites *sites, uint64_t site) {
  enum { WAYS = 8 };
  uint64_t *set = &sites->described[site % (KEPT_SITES / WAYS) * WAYS];
  for (int way = 0; way < WAYS; way++)
    if (set[way] == site) return true;
  memmove(set + 1, set, (WAYS - 1) * sizeof *set);
  *set = site;
  return false;
}

uint64_t site_identify(Sites *sites, void *return_address) {
  const Trace *trace = sites->trace = native_trace(sites, return_address);
  uint64_t site = python_frames(trace, sites, false);
  sites->length = 0;
  if (!was_described(sites, site)) {
    describe(sites, trace);
    python_frames(trace, sites, true);
  }
  return site;
}
