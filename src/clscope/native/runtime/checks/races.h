/* The race detector's records, and the clocks that order them.
 *
 * It is a happens-before detector with shadow cells, like ThreadSanitizer. Barriers give most of
 * the order, so a scalar clock for each work-group takes the place of vector clocks; ordering.c
 * handles the rest. A record is one access to one 4-byte word, in 63 bits:
 *
 *     62       group_shift   time_shift  item_shift      9        7        4           0
 *     |  group  |    clock    | work-item |     site     | stride | action | byte mask |
 *     \------- time --------/
 *
 * `action` has the bits of `layout.Action`, and bytes.c explains `stride`. The widths of the upper
 * fields are chosen for each job. Times only grow, from job to job too, so a stale record is just a
 * small number, and cells need no clearing. */
#pragma once
#include "worker.h"

#define CS_ACTION_SHIFT 4
#define CS_STRIDE_SHIFT 7
#define CS_SITE_SHIFT 9

typedef struct {
    u32 item_shift, time_shift, group_shift;
    u32 async_item; /* All ones: the work-item number of async copies, and that field's mask. */
    u32 site_mask;
    u64 base;       /* The first time of this job in global memory. */
    u64 *cells;     /* Those of global memory. */
    bool threaded;  /* Whether several threads run the job, so that cells need their lock. */
} cs_record_layout;

extern cs_record_layout cs_records;

CS_INLINE u32 cs_item_of(u64 record)
{
    return (record >> cs_records.item_shift) & cs_records.async_item;
}

CS_INLINE u64 cs_group_of(u64 record)
{
    return (record - cs_records.base) >> cs_records.group_shift;
}

CS_INLINE bool cs_in_group(const cs_clock *clock, u64 record)
{
    return record >= clock->start && record < clock->end;
}

/* clocks.c */
bool cs_races_begin_job(const cs_job *job, u64 groups);
void cs_release_cells(void);
void cs_races_begin_worker(cs_worker *w);
void cs_races_begin_group(cs_worker *w);
void cs_tick(cs_worker *w);
void cs_pass_sub_barrier(cs_worker *w, u32 sub_group, u32 flags);

/* marks.c */
bool cs_marks_begin_job(const cs_job *job, u64 groups);
void cs_marks_bind(cs_worker *w, cs_object *object);
void cs_marks_begin_group(cs_worker *w);
void cs_expire_local_tags(cs_worker *w);
bool cs_marks_are_suspect(const cs_job *job, u64 claims);
void cs_release_marks(void);

/* ordering.c */
bool cs_ordering_begin_job(const cs_job *job, u64 groups);
bool cs_synchronised(const cs_worker *w, u32 item, u32 which_clock, u64 record);
void cs_share_history(cs_worker *w, u32 flags);

/* lock_step.c. Whether `item` and the work-item of `record`, which is in its warp, have been at one
 * step together since that access. */
bool cs_were_together_since(const cs_worker *w, u32 item, const cs_clock *clock, u64 record);

/* bytes.c */
void cs_free_chunks(cs_worker *w);

/* races.c. Checks an access of any size and alignment. For a plain write, `value` points at the
 * bytes that are about to be stored. */
void cs_watch(cs_worker *w, u32 item, u64 site, const cs_object *object, u64 offset, u64 size,
              u32 action, const void *value);
