/* The log keeps each occurrence of a fault by itself, in order, where events.c would merge them.
 *
 * While `cs_logging` is set, faults that follow from others are kept too, and an access that lies
 * inside its object always goes ahead. An entry is an event whose `rank` says which barrier its
 * group had last passed. The `count` of a race is 1, plus the site of a read that the other
 * work-item made of the same word, if that is known. */
#pragma once
#include "worker.h"

extern bool cs_logging;

/* Like `cs_record`. Returns NULL if the log is full. */
cs_event *cs_log(cs_worker *w, u32 kind, u32 item, u32 site, u32 other_site, u32 object);

/* Stands in for `cs_fault`. */
u32 cs_log_fault(cs_worker *w, u32 item, u64 site, u32 object, u64 room, u64 offset, u64 size,
                 u32 action);

/* The work-items from `first` to `end` are about to pass the barrier at which `leader` waits. */
void cs_log_meeting(cs_worker *w, u32 leader, u32 first, u32 end);

void cs_log_copies(cs_worker *w, u32 item, const cs_copy *first, const cs_copy *mine);

/* Returns whether these are the events of the first work-item at the wait, which alone count. */
bool cs_log_wait(cs_worker *w, u32 item, u64 site, const u64 *events, u64 count);
