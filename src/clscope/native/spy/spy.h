/* An interposer between the ICD loader and the vendors' runtimes.
 *
 * To the loader it is one ICD with all their platforms. It replaces some entries of their own
 * dispatch tables. All other calls go straight to the runtime. These files ask for line tables and
 * keep what turns an address into a line. A tool adds its own, which define `intercept_calls`.
 *
 * $CLSCOPE_SPY names a folder. Its file `runtimes` has three strings for each runtime, each ended
 * by a zero byte: the library, the options to add to each build, and one of the `KEEPS_` letters.
 * For its Nth program, process P writes P.N.source, and .options, .directory, .stack and .binary.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "slots.h"

enum { MOST_PLATFORMS = 64, KERNEL_FUNCTION_NAME = 0x1190, EVENT_STATUS = 0x11D3 };
enum {
  KEEPS_NOTHING = '-',
  KEEPS_BINARIES = 'b',  /* We save each program's binary. */
  KEEPS_OWN_CACHE = 'c', /* The runtime's cache has the code, under a key that ignores lines. */
};

typedef struct {
  void **dispatch;
} *Handle;

typedef struct {
  void **dispatch;
  char *options;
  char keeps;
  int version; /* The platform's, as in 12 or 30. An older one's table may end early. */
  void *real[SLOTS]; /* What was in each slot that has been patched. */
} Runtime;

/* The vendor's own function in a patched slot. */
#define REAL(type, handle, name) ((type *)runtime_of(handle)->real[SLOT_##name])

/* runtimes.c */

/* Only for a handle whose call has come through a patched slot. */
Runtime *runtime_of(Handle handle);
int32_t query(int slot, Handle handle, uint32_t name, size_t capacity, void *value, size_t *size);
/* Puts `ours` in a slot of the runtime's dispatch table, unless that is empty or too new. */
void patch_slot(Runtime *runtime, int slot, void *ours);
/* Nanoseconds on the monotonic clock. */
uint64_t now(void);
/* Maps `size` bytes of P.NAME in the folder, or gives NULL. With `start` 0 the file begins anew.
 * Mapped memory is written with no system call, and is still there after a crash. */
char *map_own_file(const char *name, size_t start, size_t size);
void save(unsigned number, const char *kind, const void *data, size_t size);

/* programs.c */

void intercept_builds(Runtime *runtime);
/* The number of the kernel's program, or 0. It saves the program's binary the first time. */
unsigned program_of(const Runtime *runtime, Handle kernel);

/* stack.c */

/* A hash of the stack from `return_address` outwards. If this thread has not seen that stack lately,
 * it is described in `text`, which holds until the next call. */
uint64_t identify_stack(void *return_address, const char **text, size_t *size);
/* Describes it in any case. The caller frees the text. */
char *describe_stack(void *return_address, size_t *size);

/* The tool's. */

void intercept_calls(Runtime *runtime);
/* Called before a program is released, if the tool has it. */
__attribute__((weak)) void before_release(void);
/* Called after each build, if the tool has it. `begun` is from `now`. */
__attribute__((weak)) void note_build(uint64_t begun, int slot, unsigned program, const char *options, void *caller);
