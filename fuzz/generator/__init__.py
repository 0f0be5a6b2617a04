"""Makes a case from a seed, and from nothing else.

The generator only aims at valid kernels. The model decides: launches in which it sees undefined
behaviour or an accidental fault are drawn again, and after a few of those so is the kernel. So a
new construct needs no proof that it is safe, only a meaning in the model.
"""

import contextlib
from random import Random

from fuzz.case import Case
from fuzz.generator import bugs, launches, statements
from fuzz.generator.scope import Plan, Scope, Style
from fuzz.language import syntax as s
from fuzz.model import Unpredictable

_STYLE_WEIGHTS = (3, 3, 4)
_BUGGY_SHARE = 1 / 3
_MOST_KERNELS = 100


def generate(seed: int) -> Case:
    random = Random(seed)
    (style,) = random.choices(list(Style), _STYLE_WEIGHTS)
    plant = random.choice(bugs.PLANTS) if random.random() < _BUGGY_SHARE else None
    for _ in range(_MOST_KERNELS):
        plan = Plan(random, style)
        scope = Scope.of_kernel(plan)
        planted = plant(scope.nested()) if plant else None
        pieces = statements.kernel_body(scope)
        if planted:
            pieces = planted.mixed_into(pieces, random)
        body = _without_unused(scope.frame.prologue, sum(pieces, ()))
        kernel = s.Kernel(f"k{seed}", tuple(scope.frame.parameters), body)
        with contextlib.suppress(Unpredictable):
            return launches.with_launches(seed, plan, kernel, planted.bug if planted else None)
    raise RuntimeError(f"seed {seed} gave no valid kernel in {_MOST_KERNELS} attempts")


def _without_unused(prologue: list[s.Statement], body: s.Block) -> s.Block:
    used = set(s.walk(body))
    needed = [each for each in prologue if not isinstance(each, s.Let) or each.variable in used]
    return (*needed, *body)
