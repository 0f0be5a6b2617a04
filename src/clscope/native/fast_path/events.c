/* The events of the fast path's commands. Most are released at once, and Python never hears of
 * them; it takes over the others at closing. A released one leaves a tombstone, to explain a later
 * use of its handle.
 *
 * The shim hands out handles in order, so a table indexed by the handle holds the newest. */
#include <stdlib.h>

#include "fast_path.h"
#include "waiting.h"

typedef struct {
  cs_tombstone tombstone;
  cs_new_event *event; /* null once it is released */
} Place;

static Place *places;

static Place *place_of(u64 handle) {
  return &places[handle / sizeof(Slot) % CS_CAPACITY_TOMBSTONES];
}

bool events_prepare(void) {
  places = calloc(CS_CAPACITY_TOMBSTONES, sizeof *places);
  state->events = calloc(CS_CAPACITY_NEW_EVENTS, sizeof(cs_new_event));
  return places && state->events;
}

bool has_room_for_event(u64 handle) {
  return state->event_count < CS_CAPACITY_NEW_EVENTS && !place_of(handle)->event;
}

/* For the shim, which then answers clGetEventProfilingInfo. */
static void publish_times(const cs_new_event *event) {
  EventTimes *times = times_of(state->ring, event->handle);
  STORE(times->event, 0);
  STORE(times->queued, event->start);
  STORE(times->start, event->start);
  STORE(times->end, event->end);
  STORE(times->event, event->handle);
}

void add_event(const Command *command) {
  const CallHeader *call = command->header;
  cs_new_event *event = (cs_new_event *)state->events + state->event_count++;
  *event = (cs_new_event){.handle = call->fresh,
                          .queue = command->queue,
                          .command_type = command->type,
                          .site = call->site,
                          .tick = next_tick(),
                          .references = 1,
                          .start = command->start,
                          .end = command->start ? now() : 0};
  *place_of(call->fresh) = (Place){{call->fresh, call->site, 0}, event};
  if (event->start) publish_times(event);
}

bool count_event_reference(const CallHeader *call, u64 handle, int change) {
  Place *place = place_of(handle);
  if (place->tombstone.handle != handle || !place->event) return false;
  if (!(place->event->references += change)) {
    place->tombstone.released_at = call->site;
    place->event = NULL;
  }
  return true;
}

u64 tick_of_event(u64 handle) {
  const Place *place = place_of(handle);
  return place->tombstone.handle == handle && place->event ? place->event->tick : 0;
}

void drop_released_events(void) {
  cs_new_event *events = state->events;
  u64 kept = 0;
  for (u64 i = 0; i < state->event_count; i++) {
    if (!events[i].references) continue;
    *place_of(events[i].handle) = (Place){0};
    events[kept++] = events[i];
  }
  state->event_count = kept;
}

/* Null unless the handle is an event that was released here. Call it while the path is closed. */
CS_API const cs_tombstone *cs_fast_path_tombstone(u64 handle) {
  const cs_tombstone *tombstone = &place_of(handle)->tombstone;
  return handle && tombstone->handle == handle ? tombstone : NULL;
}
