"""Each command says what it is, where the host enqueued it, and which bytes it reads and writes."""

import sys
from pathlib import Path
from types import SimpleNamespace

from support.command_log import CommandLog, Enqueued

from clscope.launcher.checking import Check, check_program
from clscope.launcher.program import HostCommand
from clscope.native import constants as cl
from clscope.settings import Settings

HOST = """\
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue, flags, data = cl.CommandQueue(context), cl.mem_flags, np.zeros(64, "u1")
whole, table = cl.Buffer(context, flags.READ_WRITE, 1024), cl.Buffer(context, flags.READ_ONLY, 64)
part, out = whole.get_sub_region(512, 128), cl.Buffer(context, flags.WRITE_ONLY, 64)
source = "kernel void k(global int *p, constant int *c, global int *out, int n) {}"
kernel = cl.Kernel(cl.Program(context, source).build(), "k")
box = {"buffer_origin": (4, 1), "host_origin": (0, 0), "region": (8, 2), "buffer_pitches": (32,)}
cl.enqueue_copy(queue, part, data, dst_offset=16)  # w A 528+64; r host 0+64
cl.enqueue_copy(queue, data, whole, **box)  # r A 36+8 68+8; w host 0+16
cl.enqueue_copy(queue, table, part, byte_count=32, src_offset=8)  # r A 520+32; w B 0+32
cl.enqueue_fill_buffer(queue, whole, np.int32(0), 4, 12)  # w A 4+12
kernel(queue, (1,), None, part, table, out, np.int32(1))  # rw A 512+128; r B 0+64; w C 0+64
view, _ = cl.enqueue_map_buffer(queue, part, cl.map_flags.WRITE, 32, 8, "u1")  # rw A 544+8
view.base.release(queue)  # w A 544+8
cl.enqueue_marker(queue)  #
queue.finish()
"""


def test_commands_describe_themselves(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=":")
    (tmp_path / "host.py").write_text(HOST)
    heard = []
    results = check_program(
        HostCommand((sys.executable, str(tmp_path / "host.py"))),
        Check(Settings(plugin=CommandLog())),
        screen=None,
        pass_signals=False,
        listener=SimpleNamespace(receive=lambda _, each: heard.append(each), tick=lambda: None),
    )
    assert (results.program_status, results.problems) == (0, ())
    commands = [message for message in heard if isinstance(message, Enqueued)]
    expected = [
        (number, set(filter(None, map(str.strip, line.partition("  #")[2].split(";")))))
        for number, line in enumerate(HOST.splitlines(), 1)
        if "  #" in line
    ]
    assert [(command.line, set(command.uses)) for command in commands] == expected
    first, *_, last = commands
    assert (first.call, first.kind) == ("clEnqueueWriteBuffer", cl.COMMAND_WRITE_BUFFER)
    assert last.kind == cl.COMMAND_MARKER
