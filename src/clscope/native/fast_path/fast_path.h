/* The fast path is a thread of the device that serves the ring's calls without Python.
 *
 * Python opens it when no command is unfinished, and gives it records of some queues, buffers and
 * kernels (native/fast_path_layout.py). It takes the calls in order, and runs each command to its
 * end before the next, so it has no scheduler. It validates nothing for the program's sake, as
 * every call in the ring has a permit; its tests only keep a garbled call from harming the device.
 *
 * It stops at the first call that it cannot serve, and leaves that at the ring's tail. Python then
 * closes it, and catches up on what it has done. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "entries.h"
#include "records.h"

extern cs_fast_path_state *state;

typedef enum {
  SERVED,
  MISSED, /* nothing has been done, and Python must handle the call */
  PAUSED, /* the call is left at the tail for another reason */
} Service;

/* A command's queue and event, from its call. */
typedef struct {
  const CallHeader *header;
  u64 queue;
  bool wants_event;
  u64 type;
  bool blocks;
  u64 start; /* 0 unless its event has times */
} Command;

/* thread.c */

/* Runs the job of the plan, with the lock given up. Returns how long it took, or 0 if the launch is
 * Python's to conclude: it has something to report, or Python has taken it over meanwhile. */
u64 run_unlocked(cs_plan *plan);

/* calls.c */

Service serve(const CallHeader *call);
/* The record of a handle, or null. */
void *record_of(u64 handle, u64 kind);

/* launches.c */

Service set_argument(const clSetKernelArg_call *call);
/* The arrays are null, or have a word for each dimension. */
bool predicate_holds(const cs_plan *plan, const char *block);
Service launch(u64 site, u64 kernel, u64 dimensions, const u64 *offset, const u64 *size,
               const u64 *group);
/* Adds a call to the journal for the last value of each argument that has been set. */
void journal_arguments(void);

/* transfers.c */

Service note_read(const clEnqueueReadBuffer_call *call);
Service note_write(const clEnqueueWriteBuffer_call *call);
Service fill_buffer(const clEnqueueFillBuffer_call *call);
Service copy_buffer(const clEnqueueCopyBuffer_call *call);

/* events.c */

bool events_prepare(void);
bool has_room_for_event(u64 handle);
void add_event(const Command *command);
/* False unless the handle is an event that was made since the fast path was opened. */
bool count_event_reference(const CallHeader *call, u64 handle, int change);
/* 0 unless the handle is an event that was made since the fast path was opened. */
u64 tick_of_event(u64 handle);
void drop_released_events(void);

/* order.c */

void order_open(void);
bool order_allows(u64 handle, const cs_queue_record *queue);
/* That of the command which is being served. */
u64 next_tick(void);
void order_add_command(u64 queue);
/* The host has come to know that the commands up to this tick are complete. */
void order_learn(u64 tick);
Service order_finish(u64 queue);
Service order_wait(const u64 *events, u64 count);
void note_access(cs_last_access *last, const CallHeader *call, u64 offset, u64 size);

/* journal.c */

/* Makes sure that so many more bytes can be added at closing. False if there is no memory. */
bool journal_reserve(size_t size);
void journal_clear(void);
void journal_add(const void *bytes, size_t size);
Service journal_reference(const CallHeader *call, u64 handle, int change);
/* Adds the changes to reference counts that have not cancelled out. */
void journal_references(void);
