"""What the shim and the device say to each other. The shim's `protocol.h` is generated from this.

A call is a CallHeader, a word for each argument, the arrays, and perhaps the description of its
site. An array's word is 0 for null, or else one more than the count of its bytes.

The device answers with packets: a 32-bit length, then instructions. Each is an InstructionHeader,
its words and its payload. A packet ends with one question, which the shim answers with a 64-bit
length and that many bytes, or with RETURN and the callbacks to run before returning.
"""

SOCKET_VARIABLE = "CLSCOPE_SOCKET"

STRUCTS = {
    # Sent on the first socket, with each further socket attached.
    "Greeting": {"role": "Q", "platform": "Q", "device": "Q", "forked": "Q"},
    # `site` is the hash of the call stack, and `fresh` a new handle for whatever the call creates.
    "CallHeader": {"length": "I", "entry": "H", "site_length": "H", "site": "Q", "fresh": "Q"},
    "InstructionHeader": {"code": "H", "word_count": "H", "payload_length": "I"},
    # Where the program sees a buffer's bytes, and the most that the shim may copy at once.
    "Window": {"address": "Q", "size": "Q", "longest_copy": "Q"},
    # The device leaves these in the ring's file. `event` is 0 while the others are written.
    "EventTimes": {"event": "Q", "queued": "Q", "start": "Q", "end": "Q"},
    # An allocation of the program's: a `BLOCK_` constant, and the bytes that may be used.
    "Block": {"kind": "Q", "start": "Q", "size": "Q"},
    # What a handle points at. `owner` is a hash of a command's queue for its event, and else 0.
    "Slot": {"dispatch": "Q", "references": "i", "owner": "I"},
}


def format_of(struct: str) -> str:
    return "<" + "".join(STRUCTS[struct].values())


# What the thread at the other end of a socket is for.
ROLE_CALLER = 1  # one of the program's own, which calls OpenCL
ROLE_COPIER = 2  # follows the instructions of commands that run between calls
ROLE_CALLBACKS = 3  # runs the program's callbacks
ROLE_CALLER_IN_CALLBACK = 4  # that thread again, when a callback calls OpenCL

# Instructions, with their words. The shim answers those that begin with ASK.
DO_WRITE = 1  # address; the payload goes there
DO_COPY = 2  # target, its row and slice pitch, source, its pitches, width, rows, slices
DO_UPDATE = 3  # target, source, size; stores only what differs, as the target may be read-only
DO_PRINT = 4  # the payload goes to the program's standard output
DO_UNMAP = 5  # address, size
DO_CALL = 6  # function, four arguments
DO_REVOKE = 7  # every permit
DO_RETURN = 8  # status, result, permit
DO_REMEMBER = 9  # the payload answers this call from now on: see PERMIT_ANSWER
ASK_DONE = 10  # an empty answer shows that all earlier instructions have been followed
ASK_READ = 11  # address, size
ASK_STRING = 12  # address
ASK_MAP = 13  # offset in the heap's file, size, preferred address; answers the address or 0
ASK_HANDLE = 14  # answers a new handle
ASK_DIRECTORY = 15  # answers the working directory
# These are for the check of the host's side: see shim/host.h.
DO_WATCH = 16  # id, a WATCH_ constant, start, width, rows, row pitch
DO_GUARD = 17  # id, a WATCH_ constant, start, size; both are whole pages
DO_UNGUARD = 18  # the guard's start; the start and the size of the part that is to be used
DO_SETTLE = 19  # id; the watch or the guard with it is looked at once more, and ends
# Address, end, whether to take time. It answers a `Block`, and for a static variable its place, as
# a frame of a site is described.
ASK_BLOCK = 20
# Answers the native frames of the present call. In the place of a function's name, each has its
# stack pointer, its canonical frame address and its return address.
ASK_FRAMES = 21
ASK_ARGUMENT = 22  # index; answers that argument of the present call, as the program gave it
ASK_NUMPY = 23  # address; answers `repr((dtype.descr, shape))` of the array there, or nothing
ASK_PEEK = 24  # address, size; as ASK_READ, but answers nothing if the bytes cannot be read
ASK_DIFFERENCE = 25  # two addresses, size; answers the start and end of what differs, if any
ASK_BLOCKED = 26  # answers a byte: whether no other thread can ever run, unless a call returns

# Why memory is watched or guarded.
WATCH_SOURCE = 1  # a pending command reads it
WATCH_TARGET = 2  # a pending command writes it
WATCH_PENDING_MAP = 3
WATCH_UNMAPPED = 4
WATCH_SVM = 5  # it is coarse-grained, and not mapped
WATCH_MIRROR = 6  # it is behind a CL_MEM_USE_HOST_PTR buffer that a kernel has written
MOST_GUARDS = 1024

# What the shim tells the device through `clscopeNotice`.
NOTICE_CHANGED = 1
NOTICE_FREED = 2
NOTICE_TOUCHED = 3
# A thread's argument was replaced: `id` is the kernel, `offset` the argument's index, `size` the
# site that set it, and `origin` the site that replaced it.
NOTICE_OVERWRITTEN = 4
NOTICE_UNAVAILABLE = 5  # `reason` is a WAY_ constant
WAY_READING, WAY_HEAP, WAY_WATCHPOINTS, WAY_PAGES = range(4)

BLOCK_UNKNOWN, BLOCK_HEAP, BLOCK_FREED, BLOCK_UNMAPPED = range(4)
BLOCK_PAGES = 4  # only where the process's memory ends is known

# A permit lets the shim put calls like this one in the ring, and tell the program they succeeded.
PERMIT_SHAPE = 1  # the same arguments, whatever the arrays hold
PERMIT_EXACT = 2  # the same arguments and arrays
PERMIT_HANDLE = 3  # as PERMIT_EXACT, while the handle that its array holds is alive
PERMIT_GRID = 4  # a launch with the same local size, and any global size that is a multiple of it
# It holds for any place and size that fit what DO_REMEMBER gave: a query's value, the `Window` of a
# read or a write, or the size of each buffer of a copy or a fill.
PERMIT_ANSWER = 5

LONGEST_ANSWER = 112

# The ring buffer: indices of 64-bit words at the start of its file, a cache line apart.
RING_HEAD = 0  # the bytes that the shim has ever written
RING_TAIL = 8  # the bytes that the device has ever read
RING_ASLEEP = 16  # the device wants the doorbell rung
RING_EXITED = 24  # the program has called exit()
# While the fast path is open, every command before the tail has run and succeeded.
RING_OPEN = 32
RING_SHIM_WAITS = 40  # a futex: the tail at which threads of the program want to be woken, or 0
RING_FAST_PATH_WAITS = 48  # a futex: 1 if the fast path wants to be woken at the next call
RING_SHIM_CPU = 56  # the processor on which each side last began to wait
RING_FAST_PATH_CPU = 64
RING_CHECKS_HOST = 72  # the device wants the shim to watch the host's memory
RING_TIMES = 128  # a table of `EventTimes`, indexed by the number of the event's slot
RING_TIMES_COUNT = 1024
RING_START = 36864  # in bytes: where the calls begin
RING_SIZE = 4 << 20

LONGEST_CALL = 16 << 20
