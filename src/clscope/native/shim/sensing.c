/* Runs the sensors of host.h around each call, follows the device's instructions for them, and
 * sends what they notice through the ring. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "host.h"

enum { LONGEST_NOTICE_TEXT = 4096, LONGEST_POPULATED = 64 << 20, MADV_POPULATE = 23 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void sensing_lock(void) { pthread_mutex_lock(&lock); }

void sensing_unlock(void) { pthread_mutex_unlock(&lock); }

static bool is_sensing(void) {
  return __atomic_load_n(&watch_count, __ATOMIC_RELAXED) ||
         __atomic_load_n(&guard_count, __ATOMIC_RELAXED);
}

Thread *thread_in_call(void) {
  Thread *thread = known_thread();
  return thread && thread->call.entry ? thread : NULL;
}

Origin origin_here(uint64_t id, uint64_t reason) {
  const Thread *thread = thread_in_call();
  return (Origin){thread ? thread->call.site : 0, id, thread ? thread->call.entry->number : 0,
                  reason};
}

void notice(uint32_t what, Origin origin, uint64_t offset, uint64_t size, const Sample *sample) {
  static struct {
    CallHeader header;
    uint64_t what, reason, entry, origin, id, offset, size, text_size, text_word;
    char text[LONGEST_NOTICE_TEXT + sizeof((Sites *)0)->text];
  } call;
  size_t length = 0;
  if (sample && sample->code)
    length = describe_address(call.text, LONGEST_NOTICE_TEXT,
                              is_in_libc(sample->code) ? sample->stack_top : sample->code, "");
  /* The call that the thread is in may be the first from its site, and not yet be sent. */
  const Thread *thread = thread_in_call();
  size_t site_length = thread ? thread->sites.length : 0;
  if (thread) memcpy(call.text + length, thread->sites.text, site_length);
  size_t total = call.text + length + site_length - (char *)&call;
  call.header = (CallHeader){total, NOTICE_ENTRY, site_length, thread ? thread->call.site : 0, 0};
  call.what = what, call.reason = origin.reason, call.entry = origin.entry;
  call.origin = origin.site, call.id = origin.id, call.offset = offset, call.size = size;
  call.text_size = length, call.text_word = length + 1;
  ring_post(&call, total, false);
}

void notice_unavailable(uint32_t way) {
  static uint32_t told;
  if (!(told >> way & 1)) notice(NOTICE_UNAVAILABLE, origin_here(0, way), 0, 0, NULL);
  told |= 1u << way;
}

void sensing_enter_call(Thread *thread) {
  const Entry *entry = thread->call.entry;
  if (entry->shortcut == SHORTCUT_SETTER) setting_note(thread, entry, thread->call.arguments);
  if (entry->launches) settings_before_launch(thread, thread->call.arguments[1]);
  if (!is_sensing()) return;
  sensing_lock();
  watches_enter_call(thread);
  guards_enter_call(thread, entry->launches);
  sensing_unlock();
}

void sensing_leave_call(Thread *thread) {
  if (!is_sensing()) return;
  sensing_lock();
  watches_leave_call(thread);
  guards_leave_call(thread);
  sensing_unlock();
}

static bool is_transfer(const Entry *entry) {
  return entry->shortcut == SHORTCUT_READ || entry->shortcut == SHORTCUT_WRITE;
}

Route sensing_route(const Thread *thread, const Entry *entry, const uint64_t *arguments,
                    Route route) {
  if (route == ANSWERED && entry->shortcut == SHORTCUT_SETTER)
    return setting_is_foreign(thread, arguments) ? BY_RING : ANSWERED;
  if (route != BY_RING_WHEN_IDLE || !is_transfer(entry)) return route;
  uintptr_t start = arguments[TRANSFER_POINTER];
  return may_overrun(start, start + arguments[TRANSFER_SIZE]) ? BY_SOCKET : route;
}

Route sensing_route_of_new_site(const Entry *entry, Route route) {
  return entry->shortcut == SHORTCUT_SETTER || is_transfer(entry) ? BY_SOCKET : route;
}

void sensing_served_by_shim(Thread *thread) {
  const Entry *entry = thread->call.entry;
  const uint64_t *arguments = thread->call.arguments;
  bool is_pending = is_transfer(entry) && !(uint32_t)arguments[TRANSFER_BLOCKING];
  if (!is_pending && !is_sensing()) return;
  sensing_lock();
  if (is_pending) {
    Origin origin = origin_here(0, entry->shortcut == SHORTCUT_READ ? WATCH_TARGET : WATCH_SOURCE);
    watch_begin(origin, arguments[TRANSFER_POINTER], arguments[TRANSFER_SIZE], 1, 0);
  } else { /* The shim cannot tell which commands the wait was for, so it takes it for all. */
    watches_settle(ANY_ID);
    guards_settle(ANY_ID);
  }
  sensing_unlock();
}

void sensing_before_round_trip(void) {
  if (!is_sensing()) return;
  sensing_lock();
  watches_settle(0);
  sensing_unlock();
}

void sensing_before_copy(const void *target, size_t target_size, const void *source,
                         size_t source_size) {
  if (!target_size || !ring_checks_host()) return;
  sensing_lock();
  watches_before_store((uintptr_t)target, target_size);
  guards_before_copy((uintptr_t)target, target_size);
  guards_before_copy((uintptr_t)source, source_size);
  sensing_unlock();
}

void sensing_after_copy(const void *target, size_t size) {
  if (!size || !ring_checks_host()) return;
  sensing_lock();
  watches_after_store((uintptr_t)target, size);
  sensing_unlock();
}

void sensing_obey(uint16_t code, const uint64_t *words) {
  sensing_lock();
  if (code == DO_WATCH)
    watch_begin(origin_here(words[0], words[1]), words[2], words[3], words[4], words[5]);
  if (code == DO_GUARD) guard_begin(origin_here(words[0], words[1]), words[2], words[3]);
  if (code == DO_UNGUARD) guard_end(words[0]);
  if (code == DO_SETTLE) {
    watches_settle(words[0]);
    guards_settle(words[0]);
  }
  sensing_unlock();
  /* Bringing the pages back at once is quicker than a fault for each. Old kernels refuse. */
  if (code == DO_UNGUARD && words[2] && words[2] <= LONGEST_POPULATED)
    madvise((void *)(words[1] & -PAGE_BYTES), words[2] + words[1] % PAGE_BYTES, MADV_POPULATE);
}

void sensing_thread_ended(const Thread *thread) {
  sensing_lock();
  guards_thread_ended(thread);
  sensing_unlock();
}

void sensing_after_fork(void) {
  pthread_mutex_init(&lock, NULL);
  heap_after_fork();
  watches_after_fork();
  guards_after_fork();
}

/* The program may exit from a signal handler, with the lock held. */
__attribute__((destructor)) static void look_once_more(void) {
  if (!is_sensing() || pthread_mutex_trylock(&lock)) return;
  watches_at_exit();
  guards_at_exit();
  sensing_unlock();
}
