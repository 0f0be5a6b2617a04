"""Random ranges, scalar arguments and contents of buffers."""

import numpy as np

from fuzz.generator.scope import Plan, Role
from fuzz.language import types
from fuzz.language.types import Scalar, Type
from fuzz.launch import Bytes, Range

_MOST_ITEMS = 768
_PERIOD = 251
"""A buffer's contents repeat after this many elements: a prime, so that no stride matches it."""

_HUGE = (255, 256, 32767, 46341, 65535, 65536, 1 << 24, 1 << 30, 2**31 - 1, 2**32 - 1, 2**63 - 1)


def local_size(plan: Plan) -> tuple[int, ...]:
    """The number of work-items in a group is always even."""
    if plan.dimensions == 1:
        odd_ones = plan.by_style((), (), (2, 6, 8, 10))
        return (plan.random.choice((16, 24, 32, 64, 64, 64, 100, 128, 256, *odd_ones)),)
    width = plan.random.choice(plan.by_style((32,), (16, 32), (2, 4, 8, 16, 32)))
    return (width, plan.random.randint(1, 4), plan.random.randint(1, 2))[: plan.dimensions]


def grid(plan: Plan, local: tuple[int, ...]) -> Range:
    total = list(local)
    for dimension in plan.random.sample(range(plan.dimensions), plan.dimensions):
        most = min(_MOST_ITEMS // int(np.prod(total)), 5)
        total[dimension] *= plan.random.randint(1, most)
    offsets = (1, 7, 64, 1000, 2**31 - 40, 2**32) if plan.subtracts_offset else (0, 0, 2, 64)
    is_moved = plan.chance(0.4)
    offset = tuple(plan.random.choice(offsets) if is_moved else 0 for _ in local)
    return Range(tuple(total), local, offset)


def scalar(plan: Plan, role: Role, type: Scalar, items: int, is_tame: bool) -> np.generic:
    random = plan.random
    value: float
    match role:
        case Role.COUNT if is_tame:
            value = random.choice((items, items, items // 2))
        case Role.COUNT:
            value = random.choice((0, 1, items - 1, items + 1, random.randint(2, 3 * items)))
        case Role.SMALL:
            value = random.randint(0, 3 if is_tame else 7)
        case Role.POSITIVE:
            value = random.randint(1, 3 if is_tame else 7)
        case Role.REAL:
            value = random.randint(-20, 20) / 4
        case Role.TRIGGER:
            value = 0 if is_tame else random.choice((1, 1, 1, -1, 3))
        case _ if is_tame:
            value = random.randint(1, 9)
        case _ if plan.chance(0.5):
            value = type.wrap(random.getrandbits(random.choice((16, 32, 32, 64))))
        case _:
            value = type.wrap(
                random.choice(_HUGE) - random.choice((0, 0, -1, random.randrange(64)))
            )
    result: np.generic = type.dtype.type(value)
    return result


def contents(plan: Plan, element: Type, size: int) -> Bytes:
    """Unsigned integers get any bits. Signed and floating-point numbers are small."""
    generator = np.random.RandomState(plan.random.getrandbits(32))  # Its stream never changes.
    elements = generator.randint(0, 256, (_PERIOD, element.size), "u1")
    for offset, type in types.scalars_in(element):
        if type.kind != "u":
            small = generator.randint(-100, 100, (_PERIOD, 1))
            values = (small / 4 if type.kind == "f" else small).astype(type.dtype)
            elements[:, offset : offset + type.size] = values.view("u1")
    return np.resize(elements, size)
