/* Sets kernels' arguments, and runs a launch by patching the job of a plan that fits it. */
#include "fast_path.h"

/* The start of a kernel's block. */
typedef struct {
  u64 dimensions, global[3], local[3], offset[3];
} Sizes;
_Static_assert(sizeof(Sizes) == CS_CAPACITY_SIZE_WORDS * sizeof(u64), "the start of a block");

Service set_argument(const clSetKernelArg_call *call) {
  const cs_kernel_record *kernel = record_of(call->kernel, CS_RECORD_KIND_KERNEL);
  if (!kernel || call->arg_index >= kernel->parameter_count) return MISSED;
  cs_parameter_record *parameter = (cs_parameter_record *)kernel->parameters + call->arg_index;
  bool has_value = call->arg_value;
  if (has_value && (call->arg_value != parameter->size + 1 ||
                    call->header.length != sizeof *call + parameter->size))
    return MISSED;
  if (!parameter->is_changed && !journal_reserve(sizeof *call + parameter->size)) return MISSED;
  parameter->is_changed = true;
  char *place = (char *)kernel->block + parameter->offset;
  if (parameter->is_local)
    memcpy(place, &call->arg_size, sizeof call->arg_size);
  else if (has_value)
    memcpy(place, call + 1, parameter->size);
  else
    memset(place, 0, parameter->size);
  return SERVED;
}

static void journal_argument(u64 handle, u64 index, const cs_parameter_record *parameter,
                             const char *place) {
  size_t value_size = parameter->is_local ? 0 : parameter->size;
  clSetKernelArg_call call = {
      .header = {.length = sizeof call + value_size, .entry = ENTRY_clSetKernelArg},
      .kernel = handle,
      .arg_index = index,
      .arg_size = parameter->is_local ? *(const u64 *)place : value_size,
      .arg_value = parameter->is_local ? 0 : value_size + 1};
  journal_add(&call, sizeof call);
  journal_add(place, value_size);
}

void journal_arguments(void) {
  const cs_known *first = state->known;
  for (const cs_known *known = first; known < first + state->known_count; known++) {
    if (known->kind != CS_RECORD_KIND_KERNEL) continue;
    const cs_kernel_record *kernel = known->record;
    cs_parameter_record *parameters = kernel->parameters;
    for (u64 i = 0; i < kernel->parameter_count; i++) {
      if (!parameters[i].is_changed) continue;
      parameters[i].is_changed = false;
      journal_argument(known->handle, i, &parameters[i],
                       (char *)kernel->block + parameters[i].offset);
    }
  }
}

/* The same choice as that of device/api/ndrange.py. */
static void choose_local_size(Sizes *sizes) {
  u64 room = state->chosen_group_size;
  for (u64 d = 0; d < sizes->dimensions; d++) {
    u64 count = room < state->largest_local_size[d] ? room : state->largest_local_size[d];
    if (sizes->global[d] <= count) count = sizes->global[d];
    while (sizes->global[d] % count) count--;
    sizes->local[d] = count;
    room /= count;
  }
}

/* The product, or 0 if that overflows. */
static u64 volume(const u64 *size) {
  u64 product;
  bool overflows = __builtin_mul_overflow(size[0], size[1], &product) ||
                   __builtin_mul_overflow(product, size[2], &product);
  return overflows ? 0 : product;
}

/* The twin of the function of that name in executor/selection.py. */
static bool has_regular_groups(const Sizes *sizes) {
  const u64 limit = 1u << 31;
  for (int d = 0; d < 3; d++)
    if (sizes->global[d] % sizes->local[d] || sizes->global[d] > limit ||
        sizes->offset[d] > limit - sizes->global[d])
      return false;
  return true;
}

static bool fits(const cs_plan *plan, const cs_kernel_record *kernel, u64 items) {
  const u64 *block = kernel->block, *mask = plan->mask, *pattern = plan->pattern;
  if (items < plan->fewest_items || items > plan->most_items) return false;
  for (u64 i = 0; i < kernel->block_words; i++)
    if ((block[i] & mask[i]) != pattern[i]) return false;
  return !plan->is_specialised ||
         (has_regular_groups(kernel->block) && predicate_holds(plan, kernel->block));
}

/* The twin of `Job.prepare` in executor/jobs.py. */
static void patch_job(const cs_plan *plan, const cs_kernel_record *kernel) {
  const Sizes *sizes = kernel->block;
  cs_job *job = plan->job;
  job->work_dim = sizes->dimensions;
  memcpy(job->global_size, sizes->global, sizeof sizes->global);
  memcpy(job->local_size, sizes->local, sizeof sizes->local);
  memcpy(job->global_offset, sizes->offset, sizeof sizes->offset);
  u64 padding = CS_LIMIT_SAVED_PADDING;
  job->saved_bytes = plan->saved_bytes * ((volume(sizes->local) + padding - 1) / padding * padding);
  const cs_value_move *moves = plan->moves;
  for (const cs_value_move *move = moves; move < moves + plan->move_count; move++)
    memcpy((char *)job->arguments + move->target, move->source, move->size);
}

static Service run_plan(cs_plan *plan, const cs_kernel_record *kernel, u64 items, u64 site) {
  patch_job(plan, kernel);
  u64 time = run_unlocked(plan);
  if (!time) return PAUSED;
  state->launches_left--;
  plan->runs++;
  plan->total_time += plan->last_time = time;
  plan->last_items = items;
  plan->last_tick = next_tick();
  plan->last_site = site;
  return SERVED;
}

Service launch(u64 site, u64 handle, u64 dimensions, const u64 *offset, const u64 *size,
               const u64 *group) {
  const cs_kernel_record *kernel = record_of(handle, CS_RECORD_KIND_KERNEL);
  if (!kernel || !state->launches_left) return MISSED;
  if (!group && kernel->required_local_size[0]) group = kernel->required_local_size;
  Sizes *sizes = kernel->block;
  *sizes = (Sizes){dimensions, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
  for (u64 d = 0; d < dimensions; d++) {
    sizes->global[d] = size[d];
    if (group) sizes->local[d] = group[d];
    if (offset) sizes->offset[d] = offset[d];
  }
  u64 items = volume(sizes->global);
  if (!items) return MISSED;
  if (!group) choose_local_size(sizes);
  if (!volume(sizes->local) || volume(sizes->local) > CS_LIMIT_GROUP_SIZE) return MISSED;
  cs_plan *const *plans = kernel->plans;
  for (u64 i = 0; i < kernel->plan_count; i++)
    if (fits(plans[i], kernel, items)) return run_plan(plans[i], kernel, items, site);
  return MISSED;
}
