"""Random kernels for the proofs by simulation and by predicate, and for the trials.

Many have faults. No model is needed: code that relies on the proofs must find what general code
finds, and an audit must refute nothing. `python -m fuzz.arrays FIRST_SEED COUNT` tries some.
"""

import random
import sys
from dataclasses import dataclass

import numpy as np

from fuzz import against_general
from fuzz.launch import Buffer, Launch, Range, View

_SIZE = 2048
_HEAD = """kernel void k(global int *a, global const int *to, global int *out, global int *b,
int n, int m) {
int l = get_local_id(0), i = get_global_id(0), x = 0, j = 0, p = 0;
local int t[40], u[40], *s = t, *z = u, *spare;
int w[6];
global int *e = to[i] & m ? a : b;
"""
_LOCAL = (
    *["l"] * 5, "15 - l", "l + 16", "l + j", "2 * l", "2 * l + 1", "l ^ j", "(l + j) % 16", "j",
    "l / 2", "l + m", "2 * l - (l & m - 1)", "min(l + 1, 15)", "to[i] & 15", "l * j", "l + p",
)  # fmt: skip
_GLOBAL = (
    *["i", "to[i]"] * 3, "i + n", "2 * i + (m & 1)", "i + 64 * j", "to[i] + 64 * j", "i ^ m", "n",
    "2 * i - (i & m - 1)", "2 * i - (i & m - 1) + m", "mad24(l, n, i / 16)", "to[i] / 2", "i + 1",
    "512 + to[i]", "1024 + (x & 63)", "2 * i + (i + m & 1)", "i * m", "i + p", "i + p",
    "i + 15 - 2 * l", "i - l + (l + 1) % 16", "i - l + j", "i / 16",
)  # fmt: skip
_PRIVATE = ("0", "1", "j", "j", "5 - j", "l & 3", "to[i] & 3", "m")
_CONDITIONS = (
    "l < 8", "l == 0", "l >= j", "l & 1", "i < n", "to[i] & 1", "l < m", "j > 0", "l + j < 16",
    "i < n && l > 2", "l < 4 || to[i] > 9",
)  # fmt: skip
_UNIFORM_CONDITIONS = ("m > 2", "j", "get_group_id(0)", "to[0] & 1")
_UNPROVEN_CONDITIONS = ("i < n", "i / 16 < m", "t[0] & 1", "a[m] & 1", "l < 8 || m < 8", "l < m")
_UNPROVEN_LOOPS = ("j = l; j < 32; j += 16", "j = l; j < m; j += 16", "j = 0; j < (t[3] & 3); j++")
"""A group takes these alike in some launches, but no proof shows it."""
_LOOPS = (
    "j = 0; j < 2; j++", "j = 0; j < 6; j++", "j = 1; j < 16; j *= 2", "j = 0; j < m; j++",
    "j = 8; j; j /= 2", "j = 0; j < (to[1] & 3); j++",
)  # fmt: skip
_OWN_LOOPS = ("j = l; j < 20; j += 16", "j = 0; j < (to[i] & 3); j++", "j = l & 1; j < 3; j++")
_COLLECTIVES = (
    "work_group_reduce_add(x + l)", "work_group_scan_exclusive_max(to[i])", "work_group_any(x > i)",
    "work_group_broadcast(x + i, 3)", "sub_group_scan_inclusive_add(x ^ l)",
    "(int)work_group_reduce_min((float)to[i])",
)  # fmt: skip
_INDICES = {"t": _LOCAL, "s": _LOCAL, "z": _LOCAL, "a": _GLOBAL, "e": _GLOBAL, "w": _PRIVATE}
_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


@dataclass
class _Writer:
    chance: random.Random
    places: tuple[str, ...]
    atomic: str
    """A kernel has one kind, so that their order cannot show."""

    def place(self) -> str:
        array = self.chance.choice(self.places)
        return f"{array}[{self.chance.choice(_INDICES[array])}]"

    def block(self, depth: int, is_uniform: bool, in_loop: bool) -> str:
        count = self.chance.randint(1, 3 if depth else 2)
        return "\n".join(self.statement(depth, is_uniform, in_loop) for _ in range(count))

    def statement(self, depth: int, is_uniform: bool, in_loop: bool) -> str:
        pick, roll = self.chance.choice, self.chance.random()
        if depth and roll < 0.25:
            stays = is_uniform and self.chance.random() < 0.4
            arms = [self.block(depth - 1, stays, in_loop) for _ in range(pick((1, 1, 2)))]
            body = "\n} else {\n".join(arms) + f"\n{_BARRIER}" * (stays and pick((0, 1)))
            uniform = pick((_UNIFORM_CONDITIONS, _UNPROVEN_CONDITIONS))
            return f"if ({pick(uniform if stays else _CONDITIONS)}) {{\n{body}\n}}"
        if depth and roll < 0.3 and not in_loop:
            inner = f"j = 0; j < {pick(('2', '3', 'm'))}; j++, p += {pick(('1', '64', 'n', '-16'))}"
            body = self.block(depth - 1, is_uniform=False, in_loop=True)
            step = pick(("", "", "p += 64;", "if (l & 1) p--;", "p = 3;"))
            outer = f"int q = 0; q < {pick(('2', '4', 'm'))}; q++"
            return f"for ({outer}) {{\nfor ({inner}) {{\n{body}\n}}\n{step}}}\nj = 1;"
        if depth and roll < 0.5 and not in_loop:
            stays = is_uniform and self.chance.random() < 0.7
            leave = "" if stays else pick(("", f"if ({pick(_CONDITIONS)}) break;"))
            body = self.block(depth - 1, stays, in_loop=True)
            uniform = pick((_LOOPS, _LOOPS, _UNPROVEN_LOOPS))
            return f"for ({pick(uniform if stays else _OWN_LOOPS)}) {{\n{body}\n{leave}}}\nj = 1;"
        if "s" in self.places and roll > 0.85:
            return f"spare = s, s = z, z = spare; {_BARRIER * is_uniform}"
        if is_uniform and roll > 0.92:
            return f"x += {pick(_COLLECTIVES)};"
        if is_uniform and roll > 0.7:
            fences = pick(("CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE", "3"))
            return f"barrier({fences});" if "a" in self.places else _BARRIER
        place = self.place()
        forms = [f"{place} = i + 1;", f"{place} = i + 1;", f"x += {place};", f"{place} += i + 1;"]
        forms.append(f"{place} = {pick(('7', 'n + 1', 'n + 1', 'n + j', 'l / 2'))};")
        return pick(forms if place[0] == "w" else [*forms, self.atomic % place])


def source_of(seed: int) -> str:
    chance = random.Random(seed)
    places = tuple(chance.choice(("t", "t", "a", "a", "w", "taw", "sz", "szt", "ae")))
    filling = (
        f"for (j = l; j < {chance.choice((16, 32, 40, 40))}; j += 16) t[j] = u[j] = j; {_BARRIER}\n"
        f"for (j = 0; j < {chance.choice((4, 6, 6))}; j++) w[j] = j;\nj = 1;\n"
    )
    atomic = chance.choice(("atomic_inc(&%s);", "atomic_max(&%s, 2 * i);"))
    body = _Writer(chance, places, atomic).block(2, is_uniform=True, in_loop=False)
    return f"{_HEAD}{chance.choice(('', filling, filling))}{body}\nout[i] = x;\n}}"


def launches_of(seed: int) -> list[Launch]:
    chance, launches = np.random.default_rng(seed), []
    for _ in range(5):
        items = 16 * int(chance.integers(1, 5))
        arrays = np.arange(_SIZE), chance.permutation(64), np.zeros(64), np.arange(_SIZE)
        buffers = tuple(Buffer(each.astype("i4").view("u1")) for each in arrays)
        views = [View(n, 0, len(buffer.contents)) for n, buffer in enumerate(buffers)]
        n, m = chance.choice((4, 20, 64, 100, _SIZE - 40)), chance.choice((1, 2, 3, 4, 8, 64))
        arguments = (*views, np.int32(n), np.int32(m))
        launches.append(Launch(Range((items,), (16,), (0,)), buffers, arguments))
    return launches


def difference(seed: int) -> str | None:
    return against_general.difference(seed, source_of(seed), launches_of(seed), "-cl-std=CL3.0")


if __name__ == "__main__":
    sys.exit(against_general.main(difference))
