/* The state of a worker, and the runtime's internal functions.
 *
 * The runtime runs one job (one launch) at a time. A worker runs one work-group at a time, and is
 * itself run by one thread at a time, so nothing in a worker needs a lock. The functions that
 * kernels and Python call are declared in the generated abi.h. Those that are marked CS_API here
 * are for tools.
 *
 * Throughout, `w` is the running worker, `item` is a work-item's local linear id, and a 64-bit
 * `site` is a site word (see `SiteBits` in native/layout.py). */
#pragma once
#define _GNU_SOURCE
#include <stddef.h>
#include <string.h>
#include <time.h>

#include "abi.h"

#define CS_INLINE static inline __attribute__((always_inline))
#define cs_likely(x) __builtin_expect(!!(x), 1)
#define cs_unlikely(x) __builtin_expect(!!(x), 0)
#define cs_load(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define cs_store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* The offset field of an origin word, all ones: both its mask and the value for "unknown". */
#define CS_NO_OFFSET (((u64)1 << CS_ORIGIN_BITS_VARIABLE) - 1)
#define CS_ARRIVALS 256

/* In nanoseconds. */
static inline u64 cs_time_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * (u64)1000000000 + now.tv_nsec;
}

/* Private pages that grow on demand and are kept from job to job. */
typedef struct {
    char *bytes;
    size_t size;
} cs_pages;

/* `cs_reserve` makes room for `size` bytes; if the pages had to grow, their contents are lost and
 * they are zero. `cs_zero` clears at least the first `size` bytes. */
CS_API bool cs_reserve(cs_pages *pages, size_t size);
void cs_release(cs_pages *pages);
CS_API void cs_zero(cs_pages *pages, size_t size);

/* A work-group's logical clock for local or for global memory. Times are shifted as in a race
 * record (see races.h), so a record can be compared with them directly. */
typedef struct {
    u64 live;          /* Earlier records are stale: they can race with nothing. */
    u64 start, end;    /* The times that belong to this group. */
    u64 ordered;       /* The time of the last barrier that fenced this memory. */
    u64 barrier;       /* The time of the last barrier, whatever its flags. */
    u64 gathered;      /* The same without `wait_group_events`, which holds nobody up on a GPU. */
    u64 now;
} cs_clock;
enum { CS_LOCAL_CLOCK, CS_GLOBAL_CLOCK, CS_CLOCKS };

/* As in `cs_clock`, for the barriers and functions of one sub-group. */
typedef struct {
    u64 ordered[CS_CLOCKS], gathered[CS_CLOCKS];
} cs_sub_group_times;

/* What a group's atomic last left in a word of a counter: see idioms.c. */
typedef struct {
    const char *word;
    u64 group_serial;
    u32 value;
} cs_arrival;

/* When a release or an acquire happened, and through which atomic variables: see ordering.c. */
typedef struct {
    u64 tick;      /* A value of the job's counter of releases; 0 for never. */
    u64 variables; /* A Bloom filter, with one bit for each variable. */
} cs_sync_stamp;

/* What a work-item, or a group as a whole, has released and acquired: see ordering.c. */
typedef struct {
    u64 fenced[CS_CLOCKS];   /* The time of its last release fence. */
    u64 released[CS_CLOCKS]; /* The same, once an atomic write has followed the fence. */
    u64 fenced_for_device;   /* The time of its last global fence with device scope. */
    cs_sync_stamp release;   /* The tick of its first release, and the variables of all. */
    cs_sync_stamp acquired;
    cs_sync_stamp observed;  /* Read by relaxed atomics, and acquired at the next fence. */
} cs_history;

/* A work-item with a stack of its own: see fibers.c. */
typedef struct {
    void *pointer; /* The saved stack pointer, while it is suspended. */
    char *stack;   /* The top of its stack. */
    void *tool_data;
    u32 flags;          /* Those of the barrier at which it waits. */
    u32 copies;         /* The async copies that it has called since the last barrier. */
    u64 first_step;     /* Of the function that it is in: see lock_step.c. */
    bool took_last_step;
} cs_fiber;

/* One call of an async copy: see copies.c. */
typedef struct {
    u64 site, site_word, iteration, arguments[CS_COPY_ARGUMENT_TOTAL], event;
    u64 times[CS_CLOCKS]; /* The time in the race records of its accesses. */
    const cs_object *to, *from;
    u32 item;       /* The work-item that made the call. */
    u32 size, used; /* The bytes of an element, and those of them that are not padding. */
    bool waited;
} cs_copy;

/* Where the uninitialized value in a word of memory came from: see uninitialized.c. */
typedef struct {
    u64 key, group_serial, origin;
} cs_origin_note;

/* Where and from what a tainted value was made: see values.c. */
typedef struct {
    u64 group_serial;
    u32 label, item, site;
    cs_operand_values operands;
} cs_birth;

/* A pointer that was stored in memory while it was outside its object: see faults.c. */
typedef struct {
    const void *pointer;
    const cs_object *object;
    u32 item;
} cs_outside_pointer;

typedef struct cs_chunk cs_chunk;

/* Why a worker gave its thread back: see pool.c. */
typedef enum {
    CS_FINISHED,
    CS_YIELDED,  /* It could go on, but lets other groups run first. */
    CS_SPINNING, /* Its group is in a loop that waits for a write. */
    CS_STALLED,  /* Its group has been spinning for a long time. */
} cs_pause;

/* How a tool changes the running of a job. It puts one of these in `cs_job.hooks`, and sets only
 * the members that it needs. */
typedef struct {
    /* Called on a thread each time that it is about to run a worker. */
    void (*enter_thread)(void);
    /* Stands in for `cs_record`, for the events that do not end the launch. */
    cs_event *(*record)(cs_worker *w, u32 kind, u32 item, u32 site, u32 other_site, u32 object);
    /* Stands in for `cs_fault`. */
    u32 (*fault)(cs_worker *w, u32 item, u64 site, u32 object, u64 object_size, u64 offset,
                 u64 size, u32 action);
    /* Stands in for the divergence check, when the work-items from `first` to `end` are about to
     * pass the barrier at which `leader` waits. */
    void (*compare_barriers)(cs_worker *w, u32 leader, u32 first, u32 end);
    /* Stands in for the report that a work-item's async copy differs from the first caller's. */
    void (*copies_differ)(cs_worker *w, u32 item, const cs_copy *first, const cs_copy *mine);
    /* Stands in for comparing the lists of `wait_group_events`. Returns whether this work-item's
     * events are to be waited for. */
    bool (*compare_waits)(cs_worker *w, u32 item, u64 site, const u64 *events, u64 count);
    bool reports_consequences; /* A fault that follows from an earlier one is reported too. */
    bool reports_destinations; /* Of an uninitialized value: where it goes, not where it came from. */
    bool defers_copies;        /* An async copy moves its bytes only when it is waited for. */
} cs_hooks;

struct cs_worker {
    cs_context context; /* First, since compiled code is given a pointer to the worker. */
    const cs_job *job;
    const cs_hooks *hooks; /* Never NULL. */
    u64 group;             /* The running group's linear id. */
    u64 serial;            /* Differs for every group that this worker ever runs. */
    u64 groups_done;
    u64 idle_yields;       /* How often this group has yielded from a loop that only waits. */
    u32 size, current;     /* The group's work-items, and on fibers the one that is running. */
    bool faulted;          /* Some work-item of the group has failed a check. */
    bool diverged;         /* The group has diverged, so what follows is not reported. */
    bool slow_ordering;    /* Barriers alone do not tell which accesses are ordered. */
    bool waits_in_sub_groups; /* A work-item of the group has waited for its sub-group. */
    bool has_sub_group_times; /* `sub_group_times` holds the times of this group. */
    bool fenced_global;    /* A global release fence has run since the last barrier. */
    void *thread_stack, *group_loop_stack; /* Saved stack pointers: see groups.c. */

    u32 number;              /* Its index among the job's workers. */
    bool has_started;
    cs_pause pause;
    void *paused;            /* The stack pointer, while no thread runs it. */
    struct cs_worker *next;  /* In the queue of those that wait for a thread. */
    u32 polls, claims;       /* In this job: the calls of `cs_give_way`, and its early claims. */
    u64 progress_when_stalled; /* The job's finished groups, when this worker last stalled. */

    cs_clock clocks[CS_CLOCKS];
    cs_history group_history; /* What all work-items share, as of the last barrier. */
    cs_history group_latest;  /* The same for any of its work-items, kept up between barriers. */
    cs_pages together;        /* When the lanes of a warp were last together: see lock_step.c. */
    u32 reset_site;           /* The last store that may reset a counter: see idioms.c. */
    cs_chunk *chunks;         /* The cells of split words: see bytes.c. */

    cs_pages objects;                     /* Its own copy of the job's descriptors. */
    cs_pages slab, slab_shadow;           /* The group's local memory, and the shadow of that. */
    cs_pages slab_taints;                 /* Its taints: see values.c. */
    cs_pages slab_cells, slab_byte_cells; /* Its race cells, for words and for split words. */
    cs_pages saved;                       /* The values that live across a barrier. */
    cs_pages stack, stacks;               /* For the loop over groups, and for the fibers. */
    size_t stack_size, stack_count, stack_guards;
    u32 stacks_used, free_count;
    char *free_stacks[CS_LIMIT_GROUP_SIZE];

    cs_copy *copies, *pending; /* Async copies: since the last barrier, and not yet waited for. */
    u32 copy_count, copy_capacity, pending_count, pending_capacity;
    u64 events_issued;         /* Their `event_t` values count up from 1. */

    u32 outside_count;
    cs_outside_pointer outside_pointers[16];
    u8 initialized_shadow[CS_LIMIT_INLINE_SHADOW]; /* All ones, for objects with no shadow. */

    u32 event_count;
    cs_event *last_event; /* The one that `cs_record` last counted, or NULL. */
    u64 sequence, events_lost;
    uint16_t event_slots[2 * CS_LIMIT_EVENTS]; /* A hash table of `events`: see events.c. */
    cs_item items[CS_LIMIT_GROUP_SIZE];
    cs_position positions[CS_LIMIT_GROUP_SIZE];
    cs_fiber fibers[CS_LIMIT_GROUP_SIZE];
    u64 values[CS_LIMIT_GROUP_SIZE], operands[CS_LIMIT_GROUP_SIZE]; /* See collectives.c. */
    cs_history histories[CS_LIMIT_GROUP_SIZE];
    cs_sub_group_times sub_group_times[CS_LIMIT_GROUP_SIZE];
    cs_arrival arrivals[CS_ARRIVALS];
    u64 *locked_cell, locked_record; /* During an arrival: see idioms.c. */
    cs_origin_note notes[4096];
    cs_birth births[8192], last_births[256];
    cs_event events[CS_LIMIT_EVENTS];
};

typedef void cs_entry(cs_worker *, u32 item);

/* The worker that the calling thread is running, or NULL. */
extern __thread cs_worker *cs_this_worker;
CS_API cs_worker *cs_running_worker(void);

CS_INLINE u32 cs_site_number(u64 site)
{
    return site & ((1u << CS_SITE_BITS_OWN) - 1);
}

CS_INLINE bool cs_in_one_sub_group(const cs_worker *w, u32 item, u32 other)
{
    return (item ^ other) < w->job->sub_group_size;
}

/* Whether the site works on a value that comes from a check that has failed in this work-item. */
CS_INLINE bool cs_follows_fault(const cs_worker *w, u32 item, u64 site)
{
    return cs_unlikely(w->faulted) && (w->items[item].faults & (site >> CS_SITE_BITS_CAUSES));
}

/* Makes an origin word: see `OriginBits` in native/layout.py. */
CS_INLINE u64 cs_origin(u32 variable, u64 offset)
{
    return (u64)variable << CS_ORIGIN_BITS_VARIABLE | (offset & CS_NO_OFFSET);
}

/* events.c. Counts the event. Returns it if this is its lowest work-item so far, so that the
 * caller fills in the values, or else NULL. */
CS_API cs_event *cs_record(cs_worker *w, u32 kind, u32 item, u32 site, u32 other_site, u32 object);
/* Gives the event a snapshot of where each work-item of the group is. */
CS_API void cs_keep_positions(cs_worker *w, cs_event *event);
void cs_forget_events(cs_worker *w);

/* faults.c */
CS_API void cs_mark_faulted(cs_worker *w, u32 item, u64 site);
CS_API bool cs_is_in_parent(const cs_worker *w, u32 object, u64 offset, u64 size);
u32 cs_note_touch(const cs_object *object, u64 offset, u64 size, u32 action);

/* pool.c and groups.c */
bool cs_claim(u64 *first, u64 *end);
void cs_let_others_run(cs_worker *w, cs_pause why);
cs_pause cs_work(cs_worker *w);
void cs_pause_worker(cs_worker *w, cs_pause why);
_Noreturn void cs_abandon(cs_worker *w);
CS_API _Noreturn void cs_exhausted(cs_worker *w, u64 bytes);

/* arch/. `cs_switch` is the context switch: it saves the stack pointer in `parked`, and goes on
 * from the one in `resumed`. `cs_flush_denormals` returns the floating-point mode that
 * `cs_restore_float_mode` takes. */
CS_API void cs_switch(void **parked, void *resumed);
CS_API void *cs_prepare_stack(char *top, void (*start)(cs_worker *), cs_worker *w);
CS_API u64 cs_interrupted_address(const void *signal_context);
u32 cs_flush_denormals(void);
void cs_restore_float_mode(u32 mode);
void cs_spin_pause(void);

/* fibers.c and collectives.c */
void cs_prepare_fibers(cs_worker *w);
void cs_run_fibers(cs_worker *w);
void cs_wait(cs_worker *w, u32 item, u64 site, u64 iteration, u32 state, u32 flags);
void cs_combine(cs_worker *w, u32 first, u32 end);
/* In a fiber's flags: the other bits are not fence flags, but those of `layout.Collective`. */
#define CS_IS_COLLECTIVE (1u << 31)
/* In a fiber's flags: it waits in `wait_group_events`. */
#define CS_IS_WAIT (1u << 7)

/* lock_step.c */
void cs_lock_step_begin_group(cs_worker *w);
void cs_release_step(cs_worker *w, u32 first, u32 end);

/* copies.c */
void cs_copies_at_barrier(cs_worker *w);
CS_API void cs_copies_finish(cs_worker *w);

/* signals.c */
void cs_catch_signals(void);

/* printf.c */
void cs_forget_printed(void);
