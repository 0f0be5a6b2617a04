/* Keeps what the check of the host's side needs to know: see device/fast_path/history.py.
 *
 * Commands are numbered by ticks. All that the host does not know to be complete must be in one
 * in-order queue, so a command of another queue is left to Python. */
#include "fast_path.h"

static bool knew_all_at_opening;

void order_open(void) {
  state->ticks = state->known_ticks = state->knows_earlier = 0;
  knew_all_at_opening = !state->queue;
}

bool order_allows(u64 handle, const cs_queue_record *queue) {
  return !state->checks_host || (queue->is_in_order && (!state->queue || state->queue == handle));
}

u64 next_tick(void) { return state->ticks + 1; }

void order_add_command(u64 queue) {
  state->ticks++;
  state->queue = queue;
}

void order_learn(u64 tick) {
  state->knows_earlier = true;
  if (tick > state->known_ticks) state->known_ticks = tick;
  if (state->known_ticks == state->ticks) state->queue = 0;
}

Service order_finish(u64 queue) {
  if (state->queue == queue) order_learn(state->ticks);
  return SERVED;
}

Service order_wait(const u64 *events, u64 count) {
  u64 latest = 0;
  for (u64 i = 0; state->checks_host && state->queue && i < count; i++) {
    u64 tick = tick_of_event(events[i]);
    /* An event with no tick is one of Python's. Unless it is known to be complete, only Python can
     * tell what the wait teaches. */
    if (!tick && !(knew_all_at_opening || state->knows_earlier)) return MISSED;
    if (tick > latest) latest = tick;
  }
  if (latest) order_learn(latest);
  return SERVED;
}

void note_access(cs_last_access *last, const CallHeader *call, u64 offset, u64 size) {
  *last = (cs_last_access){next_tick(), call->site, call->entry, offset, size};
}
