/* The shim's part in the check of the host's side: it senses what the program does to memory
 * between calls, and tells the device, which explains it.
 *
 * None of it may disturb a correct program. So it installs no signal handler, protects no page and
 * replaces no function. It compares copies, reads the kernel's own records of touched pages, and
 * has hardware watchpoints write to a buffer. */
#pragma once

#include "shim.h"

enum { PAGE_BYTES = 4096 };

/* The call with which a watch or a guard began. */
typedef struct {
  uint64_t site;
  uint64_t id; /* the device's name for it; 0 if the shim began it by itself */
  uint16_t entry;
  uint16_t reason; /* a WATCH_ constant */
} Origin;

/* One access of the program's, as the processor saw it. */
typedef struct {
  uintptr_t address;
  uintptr_t code;      /* an address just past the start of the instruction; 0 if unknown */
  uintptr_t stack_top; /* in a function that calls no other, the return address */
} Sample;

/* sensing.c */

void sensing_lock(void);
void sensing_unlock(void);
/* The calling thread, if it is in a call of the program's. */
Thread *thread_in_call(void);
Origin origin_here(uint64_t id, uint64_t reason);
/* Tells the device of a NOTICE_. `sample` may be null. */
void notice(uint32_t what, Origin origin, uint64_t offset, uint64_t size, const Sample *sample);
void notice_unavailable(uint32_t way);

/* heap.c */

/* Reads the program's memory, and returns false where a plain read would crash. */
bool peek(void *target, uintptr_t address, size_t size);
void heap_after_fork(void);
/* The allocation that holds `address`. Unless it is `thorough`, the heap is walked only if a glance
 * suggests that the allocation ends before `end`. */
Block block_at(uintptr_t address, uintptr_t end, bool is_thorough);
/* That glance. It may suspect too much. */
bool may_overrun(uintptr_t address, uintptr_t end);

/* samplers.c. Hold the lock. */

typedef struct {
  struct perf_event_mmap_page *buffer; /* null if it is not open */
  size_t pages;
} Sampler;

bool sampler_watch_word(Sampler *sampler, uintptr_t address, int size);
bool sampler_watch_faults(Sampler *sampler);
/* Takes the oldest sample, if there is one. */
bool sampler_take(Sampler *sampler, Sample *sample);
void sampler_discard(Sampler *sampler);
void sampler_close(Sampler *sampler);
bool is_in_libc(uintptr_t code);

/* watches.c. Hold the lock. */

/* The range is `rows` of `width` bytes, `pitch` apart. */
void watch_begin(Origin origin, uintptr_t start, size_t width, size_t rows, size_t pitch);
/* Compares for the last time, and ends those with this id; with ANY_ID, all. */
void watches_settle(uint64_t id);
/* These enclose a store of the shim's own into the program's memory. */
void watches_before_store(uintptr_t start, size_t size);
void watches_after_store(uintptr_t start, size_t size);
void watches_enter_call(const Thread *thread);
void watches_leave_call(const Thread *thread);
void watches_at_exit(void);
void watches_after_fork(void);
extern int watch_count;

/* guards.c. Hold the lock. */

void guard_begin(Origin origin, uintptr_t start, size_t size);
void guard_end(uintptr_t start);
/* Ends the guards of pending maps with this id; with ANY_ID, all of those. */
void guards_settle(uint64_t id);
/* The shim is about to copy from or to the range, for a command that the queue orders. */
void guards_before_copy(uintptr_t start, size_t size);
void guards_enter_call(const Thread *thread, bool is_launch);
void guards_leave_call(const Thread *thread);
void guards_thread_ended(const Thread *thread);
void guards_at_exit(void);
void guards_after_fork(void);
bool page_is_shared(uintptr_t address);
extern int guard_count;
/* It needs no lock, and may then miss a guard that another thread is making. */
bool is_guarded(uintptr_t start, size_t size);

/* settings.c */

/* Whether another thread was the last to set this argument. */
bool setting_is_foreign(const Thread *thread, const uint64_t *arguments);
void setting_note(const Thread *thread, const Entry *entry, const uint64_t *arguments);
void settings_before_launch(const Thread *thread, uint64_t kernel);

/* threads.c */

/* Whether no other thread of the program can ever run again, unless a call of OpenCL returns. */
bool others_are_blocked(void);

/* numpy.c */

/* The numpy array or scalar that the present call has been given `data` from, or null. */
void *numpy_object_of(const Thread *thread, uintptr_t data);

#define ANY_ID UINT64_MAX
