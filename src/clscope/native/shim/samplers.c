/* Hardware watchpoints and page faults of the calling thread, through perf_event_open(2).
 *
 * The kernel writes each hit to a buffer and sends no signal, so the program cannot tell. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host.h"

enum { PAGES_FOR_A_WORD = 1, PAGES_FOR_FAULTS = 8 };

/* A record with the fields that `open_sampler` asks for. */
typedef struct {
  struct perf_event_header header;
  uint64_t code, address, stack_size, stack_top, stack_size_read;
} Record;

static uintptr_t libc_start, libc_end, own_start, own_end;

/* Found at the start, since the search takes the dynamic linker's lock. */
__attribute__((constructor)) static void find_libraries(void) {
  module_range((uintptr_t)gnu_get_libc_version(), &libc_start, &libc_end);
  module_range((uintptr_t)find_libraries, &own_start, &own_end);
}

bool is_in_libc(uintptr_t code) { return code >= libc_start && code < libc_end; }

static bool is_in_shim(uintptr_t code) { return code >= own_start && code < own_end; }

static bool open_sampler(Sampler *sampler, struct perf_event_attr *event, size_t pages) {
  event->size = sizeof *event;
  event->sample_period = 1;
  event->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER;
  event->sample_stack_user = sizeof(uint64_t);
  event->exclude_kernel = event->exclude_hv = 1;
  int file = syscall(SYS_perf_event_open, event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (file < 0) return false;
  void *buffer = mmap(NULL, (pages + 1) * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file); /* The mapping keeps the event alive. */
  *sampler = (Sampler){buffer == MAP_FAILED ? NULL : buffer, pages};
  return sampler->buffer;
}

bool sampler_watch_word(Sampler *sampler, uintptr_t address, int size) {
  struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                  .bp_type = HW_BREAKPOINT_RW,
                                  .bp_addr = address,
                                  .bp_len = size};
  return open_sampler(sampler, &event, PAGES_FOR_A_WORD);
}

bool sampler_watch_faults(Sampler *sampler) {
  struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS};
  return open_sampler(sampler, &event, PAGES_FOR_FAULTS);
}

bool sampler_take(Sampler *sampler, Sample *sample) {
  struct perf_event_mmap_page *buffer = sampler->buffer;
  const uint64_t *words = (const uint64_t *)((char *)buffer + PAGE_BYTES);
  while (buffer && buffer->data_tail < __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE)) {
    uint64_t copy[sizeof(Record) / 8];
    for (size_t i = 0; i < sizeof copy / 8; i++)
      copy[i] = words[(buffer->data_tail / 8 + i) % (sampler->pages * PAGE_BYTES / 8)];
    Record record;
    memcpy(&record, copy, sizeof record);
    __atomic_store_n(&buffer->data_tail, buffer->data_tail + record.header.size, __ATOMIC_RELEASE);
    if (record.header.type != PERF_RECORD_SAMPLE || is_in_shim(record.code)) continue;
    *sample = (Sample){record.address, record.code, record.stack_size ? record.stack_top : 0};
    return true;
  }
  return false;
}

void sampler_discard(Sampler *sampler) {
  if (sampler->buffer)
    sampler->buffer->data_tail = __atomic_load_n(&sampler->buffer->data_head, __ATOMIC_ACQUIRE);
}

void sampler_close(Sampler *sampler) {
  if (sampler->buffer) munmap(sampler->buffer, (sampler->pages + 1) * PAGE_BYTES);
  sampler->buffer = NULL;
}
