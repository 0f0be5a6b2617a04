/* One worker's share of a job: its memory, and the loop over its work-groups.
 *
 * The loop is a coroutine, on a stack that is sized for the kernel. To pause, or to abandon the job
 * from any depth of calls, a worker switches back to its thread's own stack. */
#include "races.h"

#include <sys/mman.h>

enum { PAGE = 4096 };

static void reserve(cs_worker *w, cs_pages *pages, size_t size)
{
    if (!cs_reserve(pages, size))
        cs_exhausted(w, size);
}

/* Copies the job's descriptors, and points them at this worker's local memory, shadows and race
 * cells. Sets `local_shadow` if any local object has a shadow. */
static void bind_objects(cs_worker *w, bool *local_shadow)
{
    const cs_job *job = w->job;
    size_t slab_bytes = job->local_bytes + CS_LIMIT_INLINE_SHADOW;
    reserve(w, &w->objects, job->object_count * sizeof(cs_object));
    reserve(w, &w->slab, slab_bytes);
    cs_object *objects = memcpy(w->objects.bytes, job->objects, job->object_count * sizeof *objects);
    bool local_cells = false;
    for (cs_object *object = objects; object < objects + job->object_count; object++) {
        if (object->space == CS_SPACE_LOCAL) {
            if (!object->base)
                object->base = w->slab.bytes + object->slab_offset;
            reserve(w, &w->slab_taints, slab_bytes);
            object->taints = w->slab_taints.bytes + object->slab_offset;
            if (object->shadow_mask) {
                reserve(w, &w->slab_shadow, slab_bytes);
                object->shadow = w->slab_shadow.bytes + object->slab_offset;
                *local_shadow = true;
            }
            if (object->first_cell >= 0) {
                /* A cell has 16 bytes. There is one for each word, and one for each byte. */
                reserve(w, &w->slab_cells, 4 * slab_bytes);
                reserve(w, &w->slab_byte_cells, 16 * slab_bytes);
                object->cells = w->slab_cells.bytes + 4 * object->slab_offset;
                local_cells = true;
            }
        } else if (object->plane_size) {
            cs_marks_bind(w, object);
        } else if (object->first_cell >= 0) {
            object->cells = cs_records.cells + 2 * object->first_cell;
        }
        if (!object->shadow_mask)
            object->shadow = w->initialized_shadow;
    }
    if (local_cells)
        memset(w->slab_cells.bytes, 0, 4 * slab_bytes);
    w->context.objects = objects;
}

static void assign_local_ids(cs_worker *w)
{
    const u64 *size = w->context.local_size;
    cs_item *item = w->items;
    for (u32 z = 0; z < size[2]; z++)
        for (u32 y = 0; y < size[1]; y++)
            for (u32 x = 0; x < size[0]; x++)
                *item++ = (cs_item){.local_id = {x, y, z}};
    w->size = item - w->items;
    w->faulted = false;
}

/* The last group of a dimension may be smaller than the others. */
static void size_group(cs_worker *w)
{
    cs_context *c = &w->context;
    bool changed = false;
    for (int d = 0; d < 3; d++) {
        u64 left = c->global_size[d] - c->group_id[d] * c->enqueued_local_size[d];
        u64 size = left < c->enqueued_local_size[d] ? left : c->enqueued_local_size[d];
        changed |= size != c->local_size[d];
        c->local_size[d] = size;
    }
    if (changed || w->faulted)
        assign_local_ids(w);
}

static void run_group(cs_worker *w, bool local_shadow)
{
    size_group(w);
    w->serial++;
    w->diverged = false;
    w->outside_count = 0;
    if (local_shadow)
        memset(w->slab_shadow.bytes, 0, w->job->local_bytes);
    cs_races_begin_group(w);
    if (w->job->mark_bytes)
        cs_marks_begin_group(w);
    if (w->job->uses_fibers)
        cs_run_fibers(w);
    else
        ((cs_entry *)w->job->entry)(w, 0);
    cs_store(w->groups_done, w->groups_done + 1);
}

static void run_groups(cs_worker *w)
{
    const cs_job *job = w->job;
    cs_context *c = &w->context;
    bool local_shadow = false;
    bind_objects(w, &local_shadow);
    reserve(w, &w->saved, job->saved_bytes);
    c->saved = w->saved.bytes;
    if (job->uses_fibers)
        cs_prepare_fibers(w);
    cs_races_begin_worker(w);

    for (u64 first, end; cs_claim(&first, &end);) {
        c->group_id[0] = first % c->num_groups[0];
        c->group_id[1] = first / c->num_groups[0] % c->num_groups[1];
        c->group_id[2] = first / c->num_groups[0] / c->num_groups[1];
        for (w->group = first; w->group < end; w->group++) {
            if (cs_unlikely(cs_load(c->stop))) {
                size_group(w);
                cs_record(w, CS_KIND_STOPPED, 0, 0, 0, 0);
                cs_abandon(w);
            }
            run_group(w, local_shadow);
            for (int d = 0; d < 3 && ++c->group_id[d] == c->num_groups[d]; d++)
                c->group_id[d] = 0;
        }
    }
    cs_switch(&w->group_loop_stack, w->thread_stack);
}

/* Returns false if there is no memory for the worker's stack. */
static bool start(cs_worker *w)
{
    const cs_job *job = w->job;
    cs_context *c = &w->context;
    for (int d = 0; d < 3; d++) {
        c->global_size[d] = job->global_size[d];
        c->global_offset[d] = job->global_offset[d];
        c->enqueued_local_size[d] = job->local_size[d];
        c->num_groups[d] = (job->global_size[d] + job->local_size[d] - 1) / job->local_size[d];
    }
    c->work_dim = job->work_dim;
    c->arguments = job->arguments;
    c->items = w->items;
    memset(w->initialized_shadow, 0xFF, sizeof w->initialized_shadow);

    /* The margin is for the runtime's own functions and the C library's. */
    size_t size = job->stack_bytes + (256 << 10);
    if (size > w->stack.size) {
        if (!cs_reserve(&w->stack, size)) {
            cs_event *event = cs_record(w, CS_KIND_EXHAUSTED, 0, 0, 0, 0);
            if (event)
                event->values.exhausted.size = size;
            return false;
        }
        mprotect(w->stack.bytes, PAGE, PROT_NONE);
    }
    w->paused = cs_prepare_stack(w->stack.bytes + w->stack.size, run_groups, w);
    w->has_started = true;
    return true;
}

/* Runs the worker on this thread, until it has no groups left or it pauses. */
cs_pause cs_work(cs_worker *w)
{
    if (!w->has_started && !start(w))
        return CS_FINISHED;
    cs_catch_signals();
    cs_this_worker = w;
    if (cs_unlikely(w->hooks->enter_thread))
        w->hooks->enter_thread();
    u32 mode = w->job->flushes_denormals ? cs_flush_denormals() : 0;
    w->pause = CS_FINISHED;
    cs_switch(&w->thread_stack, w->paused);
    if (w->job->flushes_denormals)
        cs_restore_float_mode(mode);
    cs_this_worker = NULL;
    return w->pause;
}

/* In the debug form each `__local` variable has one address, which all workers share. So a worker
 * saves the values in its slab when it pauses, and restores them when it resumes. */
static void swap_shared_locals(cs_worker *w, bool saves)
{
    const cs_object *objects = w->job->objects;
    for (const cs_object *object = objects; object < objects + w->job->object_count; object++) {
        if (object->space == CS_SPACE_LOCAL && object->base) {
            char *kept = w->slab.bytes + object->slab_offset;
            memcpy(saves ? kept : object->base, saves ? object->base : kept, object->size);
        }
    }
}

void cs_pause_worker(cs_worker *w, cs_pause why)
{
    swap_shared_locals(w, true);
    w->pause = why;
    cs_switch(&w->paused, w->thread_stack);
    swap_shared_locals(w, false);
}

/* Ends the worker's part in the job, without unwinding its stack. */
_Noreturn void cs_abandon(cs_worker *w)
{
    w->faulted = true; /* The work-items are left in any state: have them set up again. */
    cs_switch(&w->group_loop_stack, w->thread_stack);
    __builtin_unreachable();
}

_Noreturn void cs_exhausted(cs_worker *w, u64 bytes)
{
    cs_event *event = cs_record(w, CS_KIND_EXHAUSTED, 0, 0, 0, 0);
    if (event)
        event->values.exhausted.size = bytes;
    cs_request_stop();
    cs_abandon(w);
}

/* Compiled code calls this from a loop, when it sees the request to stop. */
CS_API _Noreturn void cs_stop(cs_worker *w, u32 item, u64 site)
{
    cs_event *event = cs_record(w, CS_KIND_STOPPED, item, cs_site_number(site), 0, 0);
    if (event && w->job->uses_fibers) {
        w->positions[item].site = cs_site_number(site);
        cs_keep_positions(w, event);
    }
    cs_abandon(w);
}

CS_API _Noreturn void cs_trap(cs_worker *w, u32 item, u64 site)
{
    cs_record(w, CS_KIND_TRAP, item, cs_site_number(site), 0, 0);
    cs_request_stop();
    cs_abandon(w);
}
