/* Finds the last store to some bytes of a buffer.
 *
 * The buffer's descriptor allows no write, so each one fails its guard and comes here. */
#include "compare_abi.h"

CS_API cs_watched_store cs_watched;

static u32 note_store(cs_worker *w, u32 item, u64 site, u32 object, u64 object_size, u64 offset,
                      u64 size, u32 action)
{
    if (offset >= object_size || size > object_size - offset || object >= w->job->object_count)
        return offset < object_size && size <= object_size - offset;
    const cs_object *descriptor = (cs_object *)w->context.objects + object;
    u64 start = (u64)descriptor->base + offset;
    if (!(action & CS_ACTION_WRITES))
        return true;
    if (start < cs_watched.end && cs_watched.start < start + size) {
        cs_watched.site = cs_site_number(site);
        cs_watched.group = w->group;
        cs_watched.item = item;
        cs_watched.count++;
    }
    return descriptor->space != CS_SPACE_CONSTANT;
}

CS_API const cs_hooks cs_store_hooks = {.fault = note_store};
