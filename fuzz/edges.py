"""Random kernels for the code of interior groups: tests of a work-item's position, which may wrap.

`python -m fuzz.edges FIRST_SEED COUNT` compares their specialised code with general code.
"""

import random
import sys

import numpy as np

from fuzz import against_general
from fuzz.launch import Buffer, Launch, Range, View

_SIZE = 4096
_HEAD = """kernel
void k(global uint *out, global const uint *in, int n, int m, int big, int trips) {
int x = get_global_id(0), y = get_global_id(1), l = get_local_id(1) * 16 + get_local_id(0);
int i = (y - get_global_offset(1)) * get_global_size(0) + x - get_global_offset(0);
uint sum = 1, w[4] = {1, 2, 3, 4};
local uint t[32];
"""
_IDS = ("x", "x", "y", "get_global_id(0)", "(int)(get_group_id(0) * 16 + get_local_id(0))")
_STEPS = (
    "{} + m", "{} - m", "{} * m", "{} * 4", "({} << 2)", "({} >> 1)", "{} / 3", "m - {}",
    "(uint){}", "(char){}", "(uchar){}", "(short){}", "(long){}", "(uint){} + big",
    "(int)((uint){} * big)", "(int)((uint){} << 27)", "(int)((uint){} + big)", "(uint){} / 2",
    "mad24((int)(short){}, m, n)", "mul24((int)(char){}, m)", "{} % 20", "{} + x",
)  # fmt: skip
_BOUNDS = ("n", "n", "n - m", "m", "big", "0", "1", "40", "(uint)n", "n / 2", "get_global_size(0)")
_RELATIONS = ("<", "<", "<", ">=", ">=", "<=", ">", "==", "!=")
_WORK = (
    "sum = sum * 3 + 1;",
    "sum += in[i];",
    "out[i] += sum;",
    "for (int k = 0; k < trips; k++) sum = sum * 5 + in[i + k];",
    "for (int k = 0; k < trips; k++) sum = max(sum, in[k] ^ i);",
    "for (int k = 0; k < trips; k++) for (int j = 0; j < 4; j++) w[j] += in[k] * sum + j;",
    "for (int j = 0; j < 4; j++) sum += w[j] * in[i + j];",
    "sum += w[sum & 3]++;",
    "sum += in[i + n];",
)
_EXCHANGE = """t[l] = sum; barrier(CLK_LOCAL_MEM_FENCE);
sum += t[l ^ 1]; barrier(CLK_LOCAL_MEM_FENCE);"""


def _test(chance: random.Random) -> str:
    position = chance.choice(_IDS)
    for _ in range(chance.choice((0, 0, 1, 1, 2, 3))):
        position = f"({chance.choice(_STEPS).format(position)})"
    sides = [position, chance.choice(_BOUNDS)]
    chance.shuffle(sides)
    return f" {chance.choice(_RELATIONS)} ".join(sides)


def _statement(chance: random.Random, has_barriers: bool) -> str:
    test = chance.choice((" && ", " || ")).join(_test(chance) for _ in range(chance.randint(1, 2)))
    work, other = (chance.choice(_WORK) for _ in range(2))
    return chance.choice(
        (
            f"if ({test}) {{ {work} }}",
            f"if ({test}) {{ {work} }} else {{ {other} }}",
            f"{{ bool holds = {test}; {work} if (holds) {{ {other} }} }}",
            _EXCHANGE if has_barriers else f"if ({test}) return; {work}",
        )
    )


def source_of(seed: int) -> str:
    chance = random.Random(seed)
    has_barriers = chance.random() < 0.25
    body = "\n".join(_statement(chance, has_barriers) for _ in range(chance.choice((1, 1, 2, 3))))
    return f"{_HEAD}{body}\nout[i] += sum + w[0] + w[3];\n}}"


def launches_of(seed: int) -> list[Launch]:
    chance, launches = np.random.default_rng(seed), []
    height = int(chance.integers(1, 3))
    for _ in range(5):
        sizes = 16 * int(chance.integers(1, 20)), height * int(chance.integers(1, 4))
        offsets = int(chance.choice((0, 0, 5, 120, 32700))), int(chance.choice((0, 0, 3)))
        arrays = np.zeros(_SIZE), chance.integers(0, 1000, _SIZE)
        buffers = tuple(Buffer(each.astype("u4").view("u1")) for each in arrays)
        views = [View(n, 0, len(buffer.contents)) for n, buffer in enumerate(buffers)]
        numbers = (
            chance.choice((0, 3, 40, 100, 200, 300, 3000)),
            chance.choice((-7, -1, 0, 1, 2, 24)),
            chance.choice((2**31 - 40, -100, 2**28, 2**27 + 1)),
            chance.integers(0, 6),
        )
        arguments = (*views, *map(np.int32, numbers))
        launches.append(Launch(Range(sizes, (16, height), offsets), buffers, arguments))
    return launches


def difference(seed: int) -> str | None:
    return against_general.difference(seed, source_of(seed), launches_of(seed))


if __name__ == "__main__":
    sys.exit(against_general.main(difference))
