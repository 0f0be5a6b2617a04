"""Random kernels for the vectoriser: deep control flow, and indices that wrap within a vector.

`python -m fuzz.lanes FIRST_SEED COUNT` compares their vector code with general code. They have no
races, so the findings and the results must be the same even where an access is out of bounds.
"""

import random
import sys

import numpy as np

from fuzz import against_general
from fuzz.launch import Buffer, Launch, Range, View

_SIZE = 8192
_HEAD = """typedef struct { uint p, q; ushort r[2]; } S;
kernel void k(global uint *out, global const uint *in, global uint *sums, int n, int m, uint big) {
int x = get_global_id(0) - get_global_offset(0), i = get_global_id(1) * get_global_size(0) + x;
int l = get_local_id(1) * get_local_size(0) + get_local_id(0);
global uint *own = out + 8 * i;
global const uint *p = in + i;
uint a = i * 2654435761u, b = in[i], u = m, v = 1, r = x, j = 0, w[5] = {1, 2, 3, 4, 5};
int4 q = (int4)(i, m, 3, b);
S s = {1, 2, {3, 4}};
local uint t[128];
"""
_TAIL = """own[0] += a ^ b; own[1] += u + 3 * v; own[2] += r + (p - in);
own[3] += w[0] + 3 * w[2] + 5 * w[4] + q.x + 3 * q.y + q.z - q.w + s.p + s.q + s.r[1]; }"""
# `u` and `v` start uniform, and `r` and `p` with a stride. They stay so until a statement, or a
# branch at which lanes part, changes that.
_UNIFORM = ("u", "v", "m", "n", "j", "2", "7", "in[u % 64]", "get_group_id(0)")
_RAMPS = (
    "r", "x", "i", "r + {}", "{} - x", "2 * i", "3 * r", "4 * i", "(x << 3 >> 2)", "(4 * r >> 1)",
    "min(x, (int){})", "max(r, (uint){})", "clamp(x - 3, 0, n)", "(long)(int)(r + big) - (int)big",
    "(ulong)(r + big) - big", "((r + big) * 2 >> 1) - big",
    "((int)(4 * r + big) >> 2) - ((int)big >> 2)",
    "(long)min((int)(r + big), (int)big + 30) - (int)big", "(long)max((int)(big - r), -9) + 500",
    "i % (n | 1)", "(i & 31)", "i / 20 * 24 + i % 20", "(uchar)(r + 250)",
)  # fmt: skip
_VARYING = ("a", "b", "q.y", "w[a % 5]", "w[u % 5]", "s.q", "*p")
_STATEMENTS = (
    "a = a * 5 + {any};", "b ^= ({any}) >> 1;", "u += {uniform};", "v = {uniform};",
    "v = v * 3 + u;", "r += {uniform} & 7;", "r = x + 2;", "p += {uniform} & 3;",
    "a += in[{ramp}];", "b += p[2];", "a += ((global const uchar *)in)[{ramp}];",
    "b += ((global const ulong *)in)[{ramp}] >> 20;", "a += in[{any} % 8200];",
    "q += as_int4(vload4({ramp}, in)).wzyx;", "q.xyz += as_int3(vload3({ramp}, in));",
    "b += as_uint(((global const uchar4 *)in)[{ramp}].yxwz);", "q.zw = as_int2((long)a * b);",
    "q = select(q, q.yzwx + 1, q > (int4)({any}));", "a += any(q < 0) + q[b & 3];",
    "w[{any} % 5] += a;", "w[{uniform} % 5] = {any};", "a += {any} / ({any} | 1);",
    "b += (int)a % (int)(b & 0xFFFFFF | 1);", "b += (int)a / -(int)(u & 255 | 2);",
    "a += 99 / (b & 15);", "own[4 + ({any} & 3)] += a;", "own[4] = {any};",
    "((global uchar *)own)[20 + (u & 3)] = b;", "vstore3(as_uint3(q.xyz), 0, own + 5);",
    "out[4096 + i] += {any};", "((global uchar *)(out + 4700))[i] += a;",
    "((global uint2 *)(out + 5000))[i] = (uint2)(a, u);", "out[6000 + 2 * i + (u & 1)] = b;",
    "vstore4(as_uint4(q), i, out + 7000);", "s = ((global const S *)in)[{ramp}];",
    "s.r[1] += s.p;", "*(global S *)(own + 5) = s;", "atomic_add(sums + ({any} & 3), {any});",
    "a += convert_uint_sat(sqrt((float)b) + fmin((float)u, 9.f));", "out[8191] = 7;",
    "if (b & 3) a += (ulong)a * a / (b & 3);", "v = 5;",
    "for (global const uint *z = p; z < in + n; z += 40) a += *z;",
)  # fmt: skip
_EXCHANGE = """t[l] = a; barrier(CLK_LOCAL_MEM_FENCE);
b += t[l ? l - 1 : 0]; barrier(CLK_LOCAL_MEM_FENCE);"""
_SHAPES = ((1, 3), (5, 2), (8, 2), (16, 1), (16, 2), (20, 1), (32, 2), (64, 1), (100, 1))


class _Writer:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.has_barriers = self.chance.random() < 0.2
        self.labels = 0

    def __getitem__(self, kind: str) -> str:
        """An expression, for `str.format_map`."""
        choice = self.chance.choice
        kind = choice(("uniform", "ramp", "varying", "varying")) if kind == "any" else kind
        text = choice({"uniform": _UNIFORM, "ramp": _RAMPS, "varying": _VARYING}[kind])
        text = f"({text.format(choice(_UNIFORM))})"
        return text if kind == "ramp" and self.chance.random() < 0.8 else f"(uint){text}"

    def condition(self) -> str:
        templates = (
            "{uniform} & 1", "{uniform} < {uniform}", "{varying} & 4", "{varying} % 9 == 1",
            "{ramp} < {uniform}", "{uniform} <= {ramp}", "(int)(r + big) > (int)big",
            "r + big < big", "r + big > big + 5", "(int)(r + big) > (int)(big + 17)",
            "({ramp} & 3) == 1", "x == n", "p < in + n",
        )  # fmt: skip
        parts = self.chance.choices(templates, k=self.chance.choice((1, 1, 1, 2)))
        return self.chance.choice((" && ", " || ", " & ")).join(
            f"!!({part.format_map(self)})" for part in parts
        )

    def block(self, depth: int, jumps: tuple[str, ...]) -> str:
        count = self.chance.randint(1, 3)
        return "{\n" + "\n".join(self.statement(depth, jumps) for _ in range(count)) + "\n}"

    def statement(self, depth: int, jumps: tuple[str, ...]) -> str:
        chance = self.chance
        if jumps and chance.random() < 0.15:
            return f"if ({self.condition()}) {{ {self.statement(0, ())} {chance.choice(jumps)}; }}"
        if not depth or chance.random() < 0.45:
            return chance.choice(_STATEMENTS).format_map(self)
        depth, looping = depth - 1, (*jumps, "break", "continue")
        trips = f"{self[chance.choice(('uniform', 'any'))]} & 3"
        match chance.choice(("if", "if", "else", "for", "for", "do", "switch", "goto")):
            case "if":
                return f"if ({self.condition()}) {self.block(depth, jumps)}"
            case "else":
                arms = self.block(depth, jumps), self.block(depth, jumps)
                return f"if ({self.condition()}) {' else '.join(arms)}"
            case "for":
                header = f"uint end = {trips}, j = 0; j < end; j++"
                return f"for ({header}) {self.block(depth, looping)}"
            case "do":
                body, test = self.block(depth, looping), self.condition()
                return f"{{ uint j = 0; do {body} while (++j < 4 && ({test})); v += j; }}"
            case "switch":
                first, second, third = (self.block(depth, jumps) for _ in range(3))
                cases = f"case 0: case 3: {first} case 1: {second} break; default: {third}"
                return f"switch ({trips}) {{ {cases} }}"
        self.labels += 1
        label = f"label{self.labels}"
        return f"{self.block(depth, (*jumps, f'goto {label}'))} {label}:;"


def source_of(seed: int) -> str:
    writer = _Writer(seed)
    jumps = () if writer.has_barriers else ("return",)
    pieces = [writer.statement(3, jumps) for _ in range(writer.chance.randint(2, 4))]
    return _HEAD + (f"\n{_EXCHANGE}\n" if writer.has_barriers else "\n").join(pieces) + _TAIL


def launches_of(seed: int) -> list[Launch]:
    chance, launches = np.random.default_rng(seed), []
    width, height = _SHAPES[chance.integers(len(_SHAPES))]
    sizes = width * int(chance.integers(1, 280 // (width * height) + 1)), height
    for _ in range(3):
        arrays = np.zeros(_SIZE), chance.integers(0, 2**32, _SIZE), np.zeros(4)
        buffers = tuple(Buffer(each.astype("u4").view("u1")) for each in arrays)
        views = [View(n, 0, len(buffer.contents)) for n, buffer in enumerate(buffers)]
        numbers = np.int32(chance.choice((3, 21, 100))), np.int32(chance.choice((0, 1, 2, 11)))
        big = np.uint32(chance.choice((0, 2**31 - 21, 2**32 - 10, 2**30 - 5)))
        launches.append(
            Launch(Range(sizes, (width, height), (0, 0)), buffers, (*views, *numbers, big))
        )
    return launches


def difference(seed: int) -> str | None:
    return against_general.vector_difference(seed, source_of(seed), launches_of(seed))


if __name__ == "__main__":
    sys.exit(against_general.main(difference))
