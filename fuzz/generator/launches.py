"""Chooses the launches of a kernel.

They come in series. Within one, only scalar arguments change, so clscope may reuse code that it
made for other values. Between series the range and the buffers change too. The model first runs
each launch on roomy buffers, which are then cut to what was used, so that proofs are tight.
"""

import contextlib
import math
from dataclasses import replace

import numpy as np

from fuzz.case import Bug, Case, expect
from fuzz.generator import arguments
from fuzz.generator.scope import LARGEST_GROUP, Plan, Role
from fuzz.language import syntax as s
from fuzz.language import types
from fuzz.language.printer import Listing
from fuzz.language.types import Pointer, Scalar
from fuzz.launch import Argument, Buffer, Launch, Local, Range, View
from fuzz.model import Unpredictable
from fuzz.model.interpreter import Expected

_ATTEMPTS = 3
_ROOMY_BYTES = 1 << 17
_SUB_BUFFER_ALIGNMENT = 128

Series = list[tuple[Launch, Expected]]
Views = dict[s.Variable, View | Local]


def with_launches(seed: int, plan: Plan, kernel: s.Kernel, bug: Bug | None) -> Case:
    planner = _Planner(plan, kernel, bug)
    local = arguments.local_size(plan)
    launches = planner.series(local, [True, False, False][: plan.pick({2: 2, 3: 1})])
    if plan.chance(0.15):
        local = arguments.local_size(plan)
    launches += planner.series(local, [plan.chance(0.3)], is_last=True)
    given, expected = zip(*launches, strict=True)
    if bug and not any(each.faults for each in expected):
        raise Unpredictable("the planted bug does not show")
    return Case(seed, kernel, planner.listing.source, bug, given, expected)


class _Planner:
    def __init__(self, plan: Plan, kernel: s.Kernel, bug: Bug | None) -> None:
        self.plan = plan
        self.kernel = kernel
        self.bug = bug
        self.listing = Listing(kernel)
        self.pointers = {p: p.type for p in kernel.parameters if isinstance(p.type, Pointer)}
        self.short = [p for p in self.pointers if plan.roles[p] is Role.SHORT]
        if bug and bug.statements is None:
            if not self.pointers:
                raise Unpredictable("the kernel has no buffer to cut short")
            self.short = [plan.random.choice([*self.pointers])]
            if self.pointers[self.short[0]].space == "local":
                raise Unpredictable("what follows from a short local array is left out")

    def series(self, local: tuple[int, ...], tameness: list[bool], is_last: bool = False) -> Series:
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(Unpredictable):
                return self._series(local, tameness, is_last, may_alias=not self.bug)
        return self._series(local, tameness, is_last, may_alias=False)

    def _series(
        self, local: tuple[int, ...], tameness: list[bool], is_last: bool, may_alias: bool
    ) -> Series:
        grid = arguments.grid(self.plan, local)
        buffers, views = self._roomy(may_alias, is_last)
        scalars: dict[s.Variable, np.generic] = {}
        roomy = []
        for is_tame in tameness:
            scalars = self._scalars(grid, is_tame, scalars)
            given: dict[s.Variable, Argument] = {**views, **scalars}
            launch = Launch(grid, buffers, tuple(given[p] for p in self.kernel.parameters))
            roomy.append((launch, expect(self.kernel, self.listing, self.bug, launch)))
        needs = [expected.extents for _, expected in roomy]
        fitted = {p: view._replace(size=self._size(p, view, needs)) for p, view in views.items()}
        return [self._cut(launch, expected, fitted) for launch, expected in roomy]

    def _scalars(
        self, grid: Range, is_tame: bool, before: dict[s.Variable, np.generic]
    ) -> dict[s.Variable, np.generic]:
        """Some keep their values, since a change in any one of them may bring new code."""
        chosen = dict(before)
        for parameter in self.kernel.parameters:
            role, type = self.plan.roles[parameter], parameter.type
            changes = self.plan.chance({Role.TRIGGER: 1, Role.WILD: 0.9}.get(role, 0.3))
            if isinstance(type, Scalar) and (changes or not before):
                chosen[parameter] = arguments.scalar(self.plan, role, type, grid.items, is_tame)
        return chosen

    def _roomy(self, may_alias: bool, is_last: bool) -> tuple[tuple[Buffer, ...], Views]:
        plan = self.plan
        buffers: list[Buffer] = []
        views: Views = {}
        holders: dict[types.Type, int] = {}
        """For each type of element, a buffer of them that is set."""
        for parameter, pointer in self.pointers.items():
            role, element = plan.roles[parameter], pointer.target
            size = types.round_up(_ROOMY_BYTES, element.size)
            if pointer.space == "local":
                views[parameter] = Local(LARGEST_GROUP * element.size)
            elif role is Role.TWIN and is_last:
                views[parameter] = View(len(buffers) - 1, 0, size)
            elif may_alias and element in holders and plan.chance(0.4):
                step = math.lcm(element.size, _SUB_BUFFER_ALIGNMENT)
                offset = step * plan.random.choice((0, 0, 0, 1, 8, _ROOMY_BYTES // 4 // step))
                views[parameter] = View(holders[element], offset, size - offset)
            else:
                is_unset = role is Role.UNSET or (role is Role.OUTPUT and plan.chance(0.6))
                if not is_unset:
                    holders[element] = len(buffers)
                views[parameter] = View(len(buffers), 0, size)
                buffers.append(Buffer(arguments.contents(plan, element, size), is_unset))
        return tuple(buffers), views

    def _size(self, parameter: s.Variable, view: View | Local, needs: list[dict[str, int]]) -> int:
        element = self.pointers[parameter].target.size
        first, *later = (types.round_up(need[parameter.name], element) for need in needs)
        size = max(first, *later, element)
        if parameter in self.short:
            # Enough for the first launch of the series, or else one element too few.
            return max(first if later else first - element, element)
        spare = self.plan.pick({0: 6, element: 1, size: 2, view.size: 1})
        return min(size + spare, view.size)

    def _cut(self, launch: Launch, expected: Expected, views: Views) -> tuple[Launch, Expected]:
        ends = [0] * len(launch.buffers)
        for view in views.values():
            if isinstance(view, View):
                ends[view.buffer] = max(ends[view.buffer], view.offset + view.size)
        buffers = [
            Buffer(contents[:end], is_unset)
            for (contents, is_unset), end in zip(launch.buffers, ends, strict=True)
        ]
        pairs = zip(self.kernel.parameters, launch.arguments, strict=True)
        launch = Launch(launch.range, tuple(buffers), tuple(views.get(p, a) for p, a in pairs))
        if self.short:
            return launch, expect(self.kernel, self.listing, self.bug, launch)
        results = zip(expected.buffers, ends, strict=True)
        cut = [(contents[:end], known[:end]) for (contents, known), end in results]
        return launch, replace(expected, buffers=cut)
