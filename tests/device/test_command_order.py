"""`command-race` against a model, on random graphs of queues and events.

The model shares nothing with the check: it lists each command's ancestors, and each byte it uses.
"""

import os
import random
import socket
import sys
import threading
from collections import deque
from dataclasses import dataclass, field

import pytest
from support import check

from clscope.device.boxes import Box
from clscope.device.commands.command import Command, MemoryUse
from clscope.device.commands.scheduler import Queue
from clscope.device.host.check import HostCheck
from clscope.device.link.reporter import Uplink
from clscope.device.sites import NOWHERE
from clscope.executor.memory import Storage
from clscope.native import constants as cl
from clscope.settings import Settings

GRAPHS = 40 * int(os.environ.get("CLSCOPE_TEST_SEEDS", "1"))
WORDS = 16
PRELUDE = """\
import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
move = cl.Program(context, '''kernel void move(global int *to, global int *from, int at, int step)
    { int i = at + step * get_global_id(0); to[i] = from[i] + 1; }''').build().move
zeros, one = np.zeros(16, np.int32), np.int32(1)
"""


@dataclass(eq=False)
class Node:
    parents: list
    name: str = ""
    line: int = 0
    reads: set = field(default_factory=set)
    writes: set = field(default_factory=set)

    def ancestors(self):
        found, work = set(), list(self.parents)
        while work:
            if (node := work.pop()) not in found:
                found.add(node)
                work += node.parents
        return found


class Graph:
    """Appends a random program to `lines`."""

    def __init__(self, seed, lines):
        self.random, self.lines = random.Random(seed), lines
        self.in_order = [self.random.random() < 0.6 for _ in range(self.random.randint(1, 3))]
        self.queues = [[] for _ in self.in_order]
        self.barriers = [[] for _ in self.in_order]
        self.events, self.unset, self.host = [], [], Node([])
        lines += [
            f"q = [cl.CommandQueue(context, properties=not each) for each in {self.in_order}]",
            "b = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=zeros) for _ in 'abc']",
        ]
        steps = [self.command] * 8 + [self.fence, self.wait, self.gate, self.open_gate]
        for _ in range(24):
            self.random.choice(steps)()
        while self.unset:
            self.open_gate()
        lines.append("for each in q: each.flush()")
        lines.append("for each in q: each.finish()")

    def enqueue(self, text, is_fence=False):
        number = self.random.randrange(len(self.queues))
        awaited = self.random.sample(self.events, min(len(self.events), self.random.randrange(4)))
        sees_all = self.in_order[number] or (is_fence and not awaited)
        before = (self.queues if sees_all else self.barriers)[number]
        node = Node([self.host, *awaited, *before], f"e{len(self.events)}", len(self.lines) + 1)
        arguments = f"wait_for=[{', '.join(each.name for each in awaited)}]"
        self.lines.append(f"{node.name} = {text.format(f'q[{number}]', arguments)}")
        self.queues[number].append(node)
        self.events.append(node)
        if "barrier" in text:
            self.barriers[number].append(node)
        return node

    def command(self):
        to, source = self.random.sample(range(3), 2)
        at, step = self.random.randrange(WORDS // 2), self.random.choice([1, 1, 2])
        count = self.random.randint(1, 4)
        reads, writes = {source}, {to}
        if step == 2 or self.random.random() < 0.3:
            arguments = f"b[{to}], b[{source}], np.int32({at}), np.int32({step})"
            text = f"move({{}}, ({count},), None, {arguments}, {{}})"
        elif self.random.random() < 0.5:
            places = f"src_offset={4 * at}, dst_offset={4 * at}, byte_count={4 * count}"
            text = f"cl.enqueue_copy({{}}, b[{to}], b[{source}], {places}, {{}})"
        else:
            text = f"cl.enqueue_fill_buffer({{}}, b[{to}], one, {4 * at}, {4 * count}, {{}})"
            reads = set()
        node, words = self.enqueue(text), range(at, at + step * count, step)
        node.reads = {(buffer, word) for buffer in reads for word in words}
        node.writes = {(buffer, word) for buffer in writes for word in words}

    def fence(self):
        self.enqueue(f"cl.enqueue_{self.random.choice(['marker', 'barrier'])}({{}}, {{}})", True)

    def wait(self):
        number = self.random.randrange(len(self.queues))
        text, awaited = f"q[{number}].finish()", self.queues[number]
        if self.events and self.random.random() < 0.7:
            awaited = [self.random.choice(self.events)]
            text = f"{awaited[0].name}.wait()"
        after = Node([self.host, *awaited])
        if after.ancestors().isdisjoint(self.unset):
            self.lines.append(text)
            self.host = after

    def gate(self):
        self.unset.append(Node([], f"e{len(self.events)}"))
        self.events.append(self.unset[-1])
        self.lines.append(f"{self.unset[-1].name} = cl.UserEvent(context)")

    def open_gate(self):
        if self.unset:
            gate = self.unset.pop(self.random.randrange(len(self.unset)))
            gate.parents.append(self.host)
            self.lines.append(f"{gate.name}.set_status(0)")

    def races(self):
        before = {node: node.ancestors() for node in self.events}
        return {
            frozenset((one.line, other.line))
            for one in self.events
            for other in self.events
            if one is not other and one.writes & (other.reads | other.writes)
            if one not in before[other] and other not in before[one]
        }


def test_the_races_are_those_of_the_model(tmp_path):
    lines = PRELUDE.splitlines()
    expected = set().union(*(Graph(seed, lines).races() for seed in range(GRAPHS)))
    (script := tmp_path / "graphs.py").write_text("\n".join(lines))
    run = check(sys.executable, script, flags=["--max-findings", "0"], timeout=1800)
    races = [each for each in run.findings if each["kind"] == "command-race"]
    found = {frozenset(each[s][0]["line"] for s in ("stack", "other_stack")) for each in races}
    assert run.saved["program_status"] == 0
    assert len(expected) > GRAPHS
    assert found == expected
    assert {each["severity"] for each in races} == {"error"}


@pytest.mark.parametrize("properties", [0, cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE])
def test_the_history_stops_growing_though_the_host_never_waits(properties):
    ours, theirs = socket.socketpair()
    threading.Thread(target=theirs.makefile("rb").read, daemon=True).start()
    host = HostCheck(Settings(), Uplink(ours, Settings()), None, None, deque())
    queue, storage = Queue(None, properties, ()), Storage(4)
    use = MemoryUse(storage, Box(0, 4), reads=True, writes=False)
    commands = (
        Command(cl.COMMAND_COPY_BUFFER, "", NOWHERE, [use]),
        Command(cl.COMMAND_BARRIER, "", NOWHERE, ()),
    )
    sizes = []
    for _ in range(3):
        for command in commands * 5000:
            record = host.enqueue(None, queue, command)
            host.start_record(record)
            host.finish_record(record)
        sizes.append(len(host.history))
    ours.close()
    storage.free()
    assert sizes[0] == sizes[-1] < 300
