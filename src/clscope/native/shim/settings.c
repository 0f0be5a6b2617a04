/* Notices threads that set one kernel's arguments and launch it with nothing to order them.
 *
 * The program's locks cannot be seen, so it goes by the effect: a thread sets an argument, another
 * replaces the value before the first has launched, and then both launch. To make that likely where
 * it is possible, the first launches of a shared kernel are held back for a moment. */
#include <unistd.h>

#include "host.h"

enum { KEPT_SETTINGS = 4096, KEPT_THREADS = 256, KEPT_CLASHES = 16 };
enum { HELD_LAUNCHES = 64, HOLD_MICROSECONDS = 300 };

/* The last one for a kernel and an argument. */
typedef struct {
  uint64_t kernel, index, value, site;
  uint64_t launches; /* that its thread had made */
  uint32_t thread;
  uint32_t threads_then; /* how many had made a call */
} Setting;

typedef struct {
  Setting lost, won;
  bool loser_launched, winner_launched;
} Clash;

static Setting settings[KEPT_SETTINGS];
static uint64_t launches[KEPT_THREADS];
static Clash clashes[KEPT_CLASHES];
static unsigned clash_count, held_launches;
static uint64_t shared_kernel;

static Setting *setting_of(const uint64_t *arguments) {
  return &settings[mix(mix(0, arguments[0]), arguments[1]) % KEPT_SETTINGS];
}

static bool is_foreign(const Setting *old, const Thread *thread, const uint64_t *arguments) {
  return old->kernel == arguments[0] && old->index == arguments[1] && old->thread != thread->number;
}

bool setting_is_foreign(const Thread *thread, const uint64_t *arguments) {
  return clash_count || is_foreign(setting_of(arguments), thread, arguments);
}

static void note_among_threads(Setting *place, const Setting *new, bool replaces_foreign) {
  for (Clash *clash = clashes; clash_count && clash < clashes + KEPT_CLASHES; clash++)
    if (clash->lost.kernel == new->kernel && clash->lost.index == new->index &&
        clash->lost.thread == new->thread && !clash->loser_launched)
      clash->lost.kernel = 0; /* It has set the argument anew. */
  if (!replaces_foreign) return;
  shared_kernel = new->kernel;
  /* A default that was set before the other thread came along is no loss. */
  bool is_rival = place->site == new->site || new->thread <= place->threads_then;
  if (is_rival && place->value != new->value &&
      place->launches == launches[place->thread % KEPT_THREADS])
    clashes[clash_count++ % KEPT_CLASHES] = (Clash){*place, *new, false, false};
}

void setting_note(const Thread *thread, const Entry *entry, const uint64_t *arguments) {
  uint32_t threads = calling_threads();
  Setting *place = setting_of(arguments);
  Setting new = {arguments[0], arguments[1], contents_hash(entry, arguments), thread->call.site,
                 launches[thread->number % KEPT_THREADS], thread->number, threads};
  if (threads > 1) {
    sensing_lock();
    note_among_threads(place, &new, is_foreign(place, thread, arguments));
  }
  *place = new;
  if (threads > 1) sensing_unlock();
}

void settings_before_launch(const Thread *thread, uint64_t kernel) {
  if (kernel == shared_kernel && held_launches < HELD_LAUNCHES) {
    held_launches++;
    usleep(HOLD_MICROSECONDS);
  }
  launches[thread->number % KEPT_THREADS]++;
  if (!clash_count) return;
  sensing_lock();
  for (Clash *clash = clashes; clash < clashes + KEPT_CLASHES; clash++) {
    if (clash->lost.kernel != kernel) continue;
    clash->loser_launched |= clash->lost.thread == thread->number;
    clash->winner_launched |= clash->won.thread == thread->number;
    if (!clash->loser_launched || !clash->winner_launched) continue;
    notice(NOTICE_OVERWRITTEN, (Origin){clash->won.site, kernel, 0, 0}, clash->lost.index,
           clash->lost.site, NULL);
    clash->lost.kernel = 0;
  }
  sensing_unlock();
}
