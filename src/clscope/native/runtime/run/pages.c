/* Memory for stacks and shadows. Only the pages that are touched cost anything. */
#include "worker.h"

#include <sys/mman.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

bool cs_reserve(cs_pages *pages, size_t size)
{
    if (cs_likely(size <= pages->size))
        return true;
    cs_release(pages);
    size = (size + PAGE - 1) & -(size_t)PAGE;
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    *pages = (cs_pages){bytes, size};
    return true;
}

void cs_release(cs_pages *pages)
{
    if (pages->size)
        munmap(pages->bytes, pages->size);
    *pages = (cs_pages){0};
}

/* For a large size, dropping the pages is cheaper than writing them. */
void cs_zero(cs_pages *pages, size_t size)
{
    if (size >= HUGE_PAGE)
        madvise(pages->bytes, pages->size, MADV_DONTNEED);
    else if (size)
        memset(pages->bytes, 0, size);
}
