/* A probe runs a kernel only to learn which bytes of its buffers it touches.
 *
 * It needs no code of its own. The job's descriptors allow no access to the buffers in question, so
 * each one fails its guard and comes here. A buffer has a plane for each way of touching it, with
 * a byte for each of its own. */
#include "worker.h"

enum { ROUNDING = 4096 };

/* The bounds let the reader pass over the rest. They are rounded, so that they seldom change. */
typedef struct {
    u64 first_from_end, end;
    u8 marks[];
} planes;

static void raise_to(u64 *bound, u64 least)
{
    u64 known = cs_load(*bound);
    while (known < least && !__atomic_compare_exchange_n(bound, &known, least + ROUNDING, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

u32 cs_note_touch(const cs_object *object, u64 offset, u64 size, u32 action)
{
    if (!object || offset >= object->size || size > object->size - offset)
        return false;
    bool writes = action & CS_ACTION_WRITES;
    if (object->touches) {
        u32 plane = !writes ? CS_TOUCH_READ : action & CS_ACTION_ATOMIC ? CS_TOUCH_ATOMIC
                                                                        : CS_TOUCH_WRITE;
        planes *own = object->touches;
        memset(own->marks + plane * object->size + offset, 1, size);
        raise_to(&own->first_from_end, object->size - offset);
        raise_to(&own->end, offset + size);
    }
    return !writes || object->is_scratch || object->space == CS_SPACE_LOCAL;
}
