/* The race filter's memory, and its verdict. compiler/analysis/marks.py explains the marks, which
 * compiled code stores by itself.
 *
 * A mark is the job's stamp, and a tag is greater than all those of earlier jobs. So nothing has to
 * be cleared until the stamps or the tags run out. For each buffer there are, `plane_size` apart:
 * its shared planes, its owners' plane unless it has tags, and a plane with a mark for each chunk
 * of the others that a write has reached. */
#include "races.h"

#include <sys/mman.h>

enum { CHUNK = CS_LIMIT_MARK_CHUNK };

typedef struct {
    cs_pages pages;
    size_t used; /* The bytes that jobs have had since it was last cleared. */
} pool;

static pool marks, tags;
static u8 stamp;
static u64 first_tag = 1, next_tag = 1;

static bool reserve(pool *p, size_t size)
{
    size_t before = p->pages.size;
    if (!cs_reserve(&p->pages, size))
        return false;
    if (p->pages.size != before)
        madvise(p->pages.bytes, p->pages.size, MADV_HUGEPAGE);
    p->used = p->pages.size != before || size > p->used ? size : p->used;
    return true;
}

static void clear(pool *p)
{
    if (p->used)
        memset(p->pages.bytes, 0, p->used);
    p->used = 0;
}

/* Returns false if there is no memory for the marks, or if the tags cannot name all work-items. */
bool cs_marks_begin_job(const cs_job *job, u64 groups)
{
    if (++stamp == 0) {
        clear(&marks);
        stamp = 1;
    }
    if (job->tag_count) {
        u64 items = groups * job->local_size[0] * job->local_size[1] * job->local_size[2];
        if (items >= UINT32_MAX)
            return false;
        if (next_tag + items > UINT32_MAX) {
            clear(&tags);
            next_tag = 1;
        }
        first_tag = next_tag;
        next_tag += items;
    }
    if (job->mark_bytes + 4 * job->tag_count >= CS_LIMIT_SPARE_SHADOW)
        cs_release_cells();
    return reserve(&marks, job->mark_bytes) && reserve(&tags, 4 * job->tag_count);
}

void cs_release_marks(void)
{
    cs_release(&marks.pages);
    cs_release(&tags.pages);
    marks.used = tags.used = 0;
}

void cs_marks_bind(cs_worker *w, cs_object *object)
{
    object->marks = marks.pages.bytes + object->first_mark;
    object->tags = object->first_tag < 0 ? NULL : (u32 *)tags.pages.bytes + object->first_tag;
    w->context.stamp = stamp;
}

void cs_marks_begin_group(cs_worker *w)
{
    w->context.first_tag = first_tag + w->group * w->size;
    cs_expire_local_tags(w);
}

/* Makes the tags of local memory stale: see compiler/checks/local_tags.py. They lie where the exact
 * check has its cells, which are stale too at this point. */
void cs_expire_local_tags(cs_worker *w)
{
    w->context.local_time += CS_LIMIT_LOCAL_TICK;
    if (cs_unlikely(w->context.local_time > INT32_MAX - CS_LIMIT_LOCAL_TICK)) {
        cs_zero(&w->slab_cells, w->slab_cells.size);
        w->context.local_time = CS_LIMIT_LOCAL_TICK;
    }
}

/* Adds up the claimed elements of a chunk, and returns whether one is marked in two planes. The
 * loops are written so that the compiler vectorises them. */
CS_INLINE bool scan_chunk(const cs_object *object, u64 start, u64 *claimed)
{
    const u8 *plane = (const u8 *)marks.pages.bytes + object->first_mark + start;
    u8 users[CHUNK], owned = 0, clash = 0, now = stamp;
    if (object->first_tag >= 0) {
        const u32 *own = (const u32 *)tags.pages.bytes + object->first_tag + start;
        for (int i = 0; i < CHUNK; i++)
            users[i] = own[i] >= (u32)first_tag;
    } else if (object->has_owners) {
        const u8 *own = plane + object->shared_planes * object->plane_size;
        for (int i = 0; i < CHUNK; i++)
            users[i] = own[i] == now;
    } else {
        memset(users, 0, CHUNK);
    }
    for (int i = 0; i < CHUNK; i++)
        owned += users[i];
    *claimed += owned;
    if (!object->shared_planes)
        return false;
    for (u32 n = 0; n < object->shared_planes; n++, plane += object->plane_size)
        for (int i = 0; i < CHUNK; i++)
            users[i] += plane[i] == now;
    for (int i = 0; i < CHUNK; i++)
        clash |= users[i];
    return clash > 1;
}

static bool scan(const cs_job *job, const cs_object *object, u64 *claimed)
{
    u64 chunks = object->plane_size / CHUNK;
    u32 planes = object->shared_planes + (object->has_owners && object->first_tag < 0);
    const u8 *reached = (const u8 *)marks.pages.bytes + object->first_mark + planes * object->plane_size;
    bool clash = false;
    for (u64 chunk = 0; chunk < chunks; chunk++) {
        if (job->marks_chunks) {
            const u8 *next = memchr(reached + chunk, stamp, chunks - chunk);
            if (!next)
                break;
            chunk = next - reached;
        }
        clash |= scan_chunk(object, chunk * CHUNK, claimed);
    }
    return clash;
}

/* Whether the marks may show a race, given how many elements have been claimed. While the job runs,
 * there may be marks whose claims have not been counted yet. */
bool cs_marks_are_suspect(const cs_job *job, u64 claims)
{
    const cs_object *objects = job->objects;
    u64 claimed = 0;
    for (const cs_object *object = objects; object < objects + job->object_count; object++)
        if ((object->has_owners || object->shared_planes) && scan(job, object, &claimed))
            return true;
    return claimed < claims;
}
