"""The runtime's functions: those that compiled kernels call, and those that Python calls.

A `site` is a site word (see `layout.SiteBits`), and an `iteration` tells the iterations of the
loops around a call apart. An `object` that is a number is an object's id. Each function is
explained at its definition, in `runtime/`.
"""

from clscope.native.prototypes import Effects, Prototype, per_item, prototype

# What the checks call, on any target.
FAULT = per_item(
    "u32 cs_fault(u64 site, u32 object, u64 object_size, u64 offset, u64 size, u32 action)",
    Effects.REPORTS,
)
SUBSCRIPT_FAULT = per_item(
    "void cs_subscript_fault(u64 site, u32 object, u64 offset, u64 index)", Effects.REPORTS
)
DIVISION_FAULT = per_item("void cs_division_fault(u64 site)", Effects.REPORTS)
IMAGE_FAULT = per_item(
    "void cs_image_fault(u64 site, u32 object, i32 x, i32 y, i32 z, u32 writes)", Effects.REPORTS
)
REFUTED = per_item("void cs_refuted(u64 site)", Effects.REPORTS)
_OPERANDS = "u64 first, u64 second, u64 third"
TAINT_BORN = per_item(f"void cs_taint_born(u64 site, u32 label, {_OPERANDS})", Effects.WARNS)
TAINT_USED = per_item("void cs_taint_used(u64 site, u64 taint)", Effects.WARNS)
TAINTS_COPIED = per_item(
    "void cs_taints_copied(u64 site, const u8 *taints, u64 size)", Effects.READS
)
VALUE_FAULT = per_item(f"void cs_value_fault(u64 site, u32 kind, {_OPERANDS})", Effects.WARNS)
FIND_OBJECT = per_item("const cs_object *cs_find_object(const char *pointer)", Effects.QUERIES)
REMEMBER_OBJECT = per_item(
    "void cs_remember_object(const void *pointer, const cs_object *object)", Effects.READS
)
UNINITIALIZED_USE = per_item("void cs_uninitialized_use(u64 site, u64 origin)", Effects.REPORTS)
UNINITIALIZED_STORE = per_item(
    "void cs_uninitialized_store(u64 to, u64 size, u64 origin)", Effects.REPORTS
)
UNINITIALIZED_COPY = per_item(
    "void cs_uninitialized_copy(u64 site, const u8 *shadow, u64 size, u64 to, u64 from,"
    " u32 to_global, const u8 *required)",
    Effects.READS,
)
COPY_OPTIONAL_SHADOW = prototype(
    "void cs_copy_optional_shadow(u8 *to, const u8 *from, u64 size, const u8 *optional)",
    Effects.WRITES,
)
FREEZE_MEMORY = prototype("void cs_freeze_memory(void *memory)", Effects.WRITES_ARGUMENT)
FENCE = per_item("void cs_fence(u32 flags, u32 order)", Effects.SWITCHES)
BEFORE_ATOMIC = per_item("void cs_before_atomic(const void *variable, u32 order)", Effects.SWITCHES)
AFTER_ATOMIC = per_item("void cs_after_atomic(const void *variable, u32 order)", Effects.SWITCHES)
_WATCHED = "u64 site, const cs_object *object, u64 offset"
READ_SEED = per_item(f"void cs_read_seed({_WATCHED}, u64 size)", Effects.READS)
BEFORE_ARRIVAL = per_item(f"void cs_before_arrival({_WATCHED}, u64 size)", Effects.SWITCHES)
ARRIVE = per_item("void cs_arrive(const void *counter, u64 size, u64 value)", Effects.SWITCHES)
BEFORE_RESET = per_item("void cs_before_reset(u64 site)", Effects.RECORDS)

# What the CPU target lowers operations to. A race check on a plain write also performs the write.
READ_WORD = per_item(f"void cs_read_word({_WATCHED})", Effects.READS)
WRITE_WORD = per_item(f"void cs_write_word({_WATCHED}, u32 value)", Effects.WRITES)
ATOMIC_WORD = per_item(f"void cs_atomic_word({_WATCHED})", Effects.READS)
ACCESS_BYTES = per_item(f"void cs_access_bytes({_WATCHED}, u64 size, u32 action)", Effects.READS)
WRITE_BYTES = per_item(
    f"void cs_write_bytes({_WATCHED}, u64 size, const void *value)", Effects.WRITES
)
BARRIER = per_item(
    "void cs_barrier(u64 site, u64 iteration, u32 flags, u32 sub_group)", Effects.SWITCHES
)
PASS_BARRIER = prototype("void cs_pass_barrier(cs_worker *w, u32 flags)", Effects.SWITCHES)
COLLECTIVE = per_item(
    "u64 cs_collective(u64 site, u64 iteration, u32 how, u64 value, u64 operand)", Effects.SWITCHES
)
COMBINE_GROUP = prototype(
    "void cs_combine_group(cs_worker *w, u32 how, const u64 *values, u64 *operands)", Effects.WRITES
)
ASYNC_COPY = per_item(
    "u64 cs_async_copy(u64 site, u64 iteration, const cs_object *to_object, u64 to_offset,"
    " const cs_object *from_object, u64 from_offset, u64 count, u64 stride, u64 event, u32 size,"
    " u32 used)",
    Effects.SWITCHES,
)
WAIT_EVENTS = per_item(
    "void cs_wait_events(u64 site, u64 iteration, u32 count, const cs_object *object, u64 offset)",
    Effects.SWITCHES,
)
PRINTF = per_item("i32 cs_printf(u64 site, const void *arguments, u32 size)", Effects.READS)
REPLAY = prototype(
    "void cs_replay(cs_worker *w, u32 is_needed, const void *calls, u32 count, const void *rows)",
    Effects.READS,
)
YIELD = per_item("void cs_yield(u64 site, u32 is_idle)", Effects.SWITCHES)
GIVE_WAY = per_item("void cs_give_way(u64 site, u32 claimed)", Effects.SWITCHES)
STEP = per_item("void cs_step(u64 site, u64 step, u32 accumulates)", Effects.SWITCHES)
MOVE_STEPS = per_item("void cs_move_steps(u64 distance)", Effects.RECORDS)
STOP = per_item("void cs_stop(u64 site)", Effects.ENDS)
TRAP = per_item("void cs_trap(u64 site)", Effects.ENDS)

FOR_KERNELS = tuple(value for value in tuple(globals().values()) if isinstance(value, Prototype))

FOR_PYTHON = (
    prototype("u32 cs_run(const cs_job *job)"),
    prototype("bool cs_is_suspect()"),
    prototype(
        "bool cs_rows_are_set(const u8 *shadow, u64 size, u64 start, u64 width, u64 pitch,"
        " u64 rows)"
    ),
    prototype("void cs_reset()"),
    prototype("void cs_request_stop()"),
    prototype("double cs_progress()"),
    prototype("const cs_event *cs_events(u32 worker, u32 *count, u64 *lost)"),
    prototype("u64 cs_printed_size()"),
    prototype("const char *cs_printed_bytes(u64 *calls_lost)"),
)
