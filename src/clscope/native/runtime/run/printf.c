/* Collects the arguments of printf calls. Python formats them when the job has ended. */
#include "worker.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *bytes;
static u64 used, capacity, lost;

static bool ensure_capacity(u64 size)
{
    if (size <= capacity)
        return true;
    char *grown = size <= CS_LIMIT_PRINTED ? realloc(bytes, 2 * size) : NULL;
    if (grown) {
        bytes = grown;
        capacity = 2 * size < CS_LIMIT_PRINTED ? 2 * size : CS_LIMIT_PRINTED;
    }
    return grown;
}

CS_API i32 cs_printf(cs_worker *w, u32 item, u64 site, const void *arguments, u32 size)
{
    (void)item;
    cs_printed head = {w->group, cs_site_number(site), size};
    pthread_mutex_lock(&lock);
    bool fits = ensure_capacity(used + sizeof head + size);
    if (fits) {
        memcpy(bytes + used, &head, sizeof head);
        memcpy(bytes + used + sizeof head, arguments, size);
        used += sizeof head + size;
    }
    lost += !fits;
    pthread_mutex_unlock(&lock);
    return fits ? 0 : -1;
}

CS_API u64 cs_printed_size(void)
{
    return used;
}

CS_API const char *cs_printed_bytes(u64 *calls_lost)
{
    *calls_lost = lost;
    return bytes;
}

void cs_forget_printed(void)
{
    free(bytes);
    bytes = NULL;
    used = capacity = lost = 0;
}
