/* Small writes, fills and copies of buffers, and with them whether each byte is initialized. */
#include "fast_path.h"

enum { INITIALIZED = 0xFF, LONGEST_TRANSFER = 1 << 20, LONGEST_PATTERN = 128 };

/* The buffer's record, if the fast path may touch these bytes of it. */
static cs_buffer_record *buffer_with(u64 handle, u64 offset, u64 size) {
  cs_buffer_record *buffer = record_of(handle, CS_RECORD_KIND_BUFFER);
  bool holds = buffer && size && size <= buffer->size && offset <= buffer->size - size;
  return holds && size <= LONGEST_TRANSFER ? buffer : NULL;
}

static void mark_initialized(cs_buffer_record *buffer, u64 offset, u64 size) {
  if (buffer->shadow) memset((u8 *)buffer->shadow + offset, INITIALIZED, size);
}

static bool is_initialized(const u8 *shadow, u64 size) {
  return !size || (*shadow == INITIALIZED && !memcmp(shadow, shadow + 1, size - 1));
}

/* For this and `note_write`, the shim has copied the bytes. Python reports any that are unset. */
Service note_read(const clEnqueueReadBuffer_call *call) {
  if (!state->checks_host) return SERVED;
  cs_buffer_record *buffer = buffer_with(call->buffer, call->offset, call->size);
  if (!buffer) return MISSED;
  const u8 *shadow = buffer->shadow ? (u8 *)buffer->shadow + call->offset : NULL;
  if (shadow && (state->checks_readback ? !is_initialized(shadow, call->size)
                                        : !*shadow && !memcmp(shadow, shadow + 1, call->size - 1)))
    return MISSED;
  note_access(&buffer->last_read, &call->header, call->offset, call->size);
  return SERVED;
}

Service note_write(const clEnqueueWriteBuffer_call *call) {
  cs_buffer_record *buffer = buffer_with(call->buffer, call->offset, call->size);
  if (!buffer) return MISSED;
  mark_initialized(buffer, call->offset, call->size);
  note_access(&buffer->last_write, &call->header, call->offset, call->size);
  return SERVED;
}

Service fill_buffer(const clEnqueueFillBuffer_call *call) {
  cs_buffer_record *buffer = buffer_with(call->buffer, call->offset, call->size);
  u64 size = call->size, done = call->pattern_size;
  if (!buffer || !done || done > LONGEST_PATTERN || done > size) return MISSED;
  u8 *start = memcpy((u8 *)buffer->address + call->offset, call + 1, done);
  for (; done < size; done *= 2)
    memcpy(start + done, start, done < size - done ? done : size - done);
  mark_initialized(buffer, call->offset, size);
  note_access(&buffer->last_write, &call->header, call->offset, size);
  return SERVED;
}

Service copy_buffer(const clEnqueueCopyBuffer_call *call) {
  cs_buffer_record *source = buffer_with(call->src_buffer, call->src_offset, call->size);
  cs_buffer_record *target = buffer_with(call->dst_buffer, call->dst_offset, call->size);
  if (!source || !target) return MISSED;
  const u8 *shadow = source->shadow ? (u8 *)source->shadow + call->src_offset : NULL;
  if (!shadow || is_initialized(shadow, call->size))
    mark_initialized(target, call->dst_offset, call->size);
  else if (target->shadow)
    memmove((u8 *)target->shadow + call->dst_offset, shadow, call->size);
  else
    return MISSED; /* The target stops being wholly initialized, which its plans assume. */
  memmove((u8 *)target->address + call->dst_offset, (u8 *)source->address + call->src_offset,
          call->size);
  note_access(&source->last_read, &call->header, call->src_offset, call->size);
  note_access(&target->last_write, &call->header, call->dst_offset, call->size);
  return SERVED;
}
