"""Makes a case smaller, for as long as it stays valid and still shows its difference."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fuzz.case import Case, make_case
from fuzz.language import syntax as s
from fuzz.model import Unpredictable


def shrink(case: Case, still_differs: Callable[[Case], bool], seconds: float) -> Case:
    deadline = time.monotonic() + seconds
    while True:
        before, position = case, 0
        # After a success the same position names the next candidate, so the search goes on there.
        while position < len(candidates := list(_smaller(case))) and time.monotonic() < deadline:
            smaller = candidates[position]()
            if smaller and still_differs(smaller):
                case = smaller
            else:
                position += 1
        if case is before:
            return case


def _smaller(case: Case) -> Iterator[Callable[[], Case | None]]:
    for position in range(len(case.launches)) if case.launches[1:] else ():
        yield partial(_without_launch, case, position)
    for body in _smaller_blocks(case.kernel.body):
        yield partial(_with_body, case, body)


def _without_launch(case: Case, position: int) -> Case:
    launches = case.launches[:position] + case.launches[position + 1 :]
    expected = case.expected[:position] + case.expected[position + 1 :]
    return replace(case, launches=launches, expected=expected)


def _smaller_blocks(block: s.Block) -> Iterator[s.Block]:
    """The block with one statement dropped, at any depth. Users go before what they use."""
    for position, statement in reversed(list(enumerate(block))):
        before, after = block[:position], block[position + 1 :]
        if not isinstance(statement, s.Result):
            yield before + after
        if isinstance(statement, s.If):
            yield before + statement.body + after
            for otherwise in _smaller_blocks(statement.otherwise):
                yield (*before, replace(statement, otherwise=otherwise), *after)
        if isinstance(statement, s.If | s.For):
            for body in _smaller_blocks(statement.body):
                yield (*before, replace(statement, body=body), *after)


def _with_body(case: Case, body: s.Block) -> Case | None:
    """None if the kernel would no longer be valid. Parameters that fall out of use go too."""
    nodes = set(s.walk(body))
    kept = [position for position, each in enumerate(case.kernel.parameters) if each in nodes]
    kernel = s.Kernel(case.kernel.name, tuple(case.kernel.parameters[n] for n in kept), body)
    if not _declares_all(kernel):
        return None
    launches = [
        replace(launch, arguments=tuple(launch.arguments[n] for n in kept))
        for launch in case.launches
    ]
    try:
        return make_case(case.seed, kernel, case.bug, launches)
    except Unpredictable:
        return None


def _declares_all(kernel: s.Kernel) -> bool:
    declared: set[s.Node] = set()
    nodes = list(s.walk(kernel))
    for node in nodes:
        match node:
            case s.Let(named) | s.For(named) | s.Declare(named):
                declared.add(named)
            case s.Kernel() | s.Function():
                declared.update(node.parameters)
    return all(node in declared for node in nodes if isinstance(node, s.Variable | s.Object))
