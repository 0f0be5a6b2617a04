"""Random correct kernels that use much of the language. All work on integers, so every
implementation must give the same bits."""

import random

ITEMS, GROUP = 64, 16
PRELUDE = """
typedef struct { uchar c; uint x; uint4 v; ushort t[3]; } S;
constant uint table[8] = {3, 1, 4, 1, 5, 9, 2, 6};
S make(uint x) { S s = {x, x * 3, (uint4)(x, 1, 2, x >> 3), {x, 5, 7}}; return s; }
uint fold(S s, uint k) { s.x += k; return s.x + s.c + s.v.w + s.t[k % 3]; }
void bump(uint *p, uint k) { for (uint j = 0; j < k % 3; j++) *p = *p * 5 + j; }
uint swap(local uint *t, uint x, uint k) {
    barrier(CLK_LOCAL_MEM_FENCE); t[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE);
    return t[(get_local_id(0) + k) % 16];
}
"""
_LEAVES = ["x", "y", "z", "i", "l", "n", "v.x", "v.w", "s.x", "s.c", "s.v.y", "*p", "7u", "1000u"]
_FORMS = [
    *(f"({{}} {op} {{}})" for op in (*"+-*&|^", "<<", ">>", "<", "==", "&&", "||")),
    "({} / ({} | 1))", "({} % (({} & 15) + 1))", "((int){} >> {})",
    "((int){} / (int)(({} & 7) + 1))", "({} & 1 ? {} : {})", "min({}, {})", "rotate({}, {})",
    "mul_hi({}, {})", "(uchar){}", "(short){}",
    "in[{} % 64]", "table[{} & 7]", "own[{} & 1][{} % 3]", "s.t[{} % 3]", "fold(s, {})",
    "fold(make({}), {})", "vload3({} % 20, in).z", "((uint *)&v)[{} & 3]",
]  # fmt: skip
_STATEMENTS = [
    "x = {};", "y += {};", "z ^= {};", "*p = {};", "own[{} & 1][{} % 3] = {};",
    "v.yw = (uint2)({}, {});",
    "v = v.wzyx + {};", "s = make({});", "s.v.y = {};", "s.t[{} % 3] = {};", "bump(&y, {});",
    "p = {} & 1 ? &x : &own[1][2];", "out[4 * i + 3] += {};", "((global uint4 *)out)[i].z = {};",
]  # fmt: skip


def _expression(rng, depth=2):
    if not depth or rng.random() < 0.2:
        return f"(uint){rng.choice(_LEAVES)}"
    return "(uint)" + _fill(rng, rng.choice(_FORMS), depth - 1)


def _fill(rng, form, depth=2):
    return form.format(*(_expression(rng, depth) for _ in range(form.count("{}"))))


def _block(rng, depth, together, in_loop=False):
    """`together` says that the whole group is here, so that there may be a barrier."""
    lines = []
    for _ in range(rng.randint(2, 4)):
        choice, k = rng.random() if depth else 1, f"k{depth}"
        if choice < 0.15:
            arms = [_block(rng, depth - 1, False, in_loop and not together) for _ in range(2)]
            lines.append(f"if ({_expression(rng)} & 1) {arms[0]} else {arms[1]}")
        elif choice < 0.25:
            body = _block(rng, depth - 1, False, True)
            lines.append(f"for (uint {k} = {_expression(rng)} % 4; {k} < 4; {k}++) {body}")
        elif choice < 0.45:
            head = rng.choice([f"for (uint {k} = 0; {k} < n; {k}++)", "if (get_group_id(0) & 1)"])
            lines.append(f"{head} {_block(rng, depth - 1, together)}")
        elif together and rng.random() < 0.3:
            lines.append(f"z = swap(t, {_expression(rng)}, {_expression(rng)} % 16);")
        elif in_loop and rng.random() < 0.2:
            lines.append(f"if ({_expression(rng)} & 2) {rng.choice(['break', 'continue'])};")
        else:
            lines.append(_fill(rng, rng.choice(_STATEMENTS)))
    return "{\n" + "\n".join(lines) + "\n}"


def program(seed):
    """Its kernel takes 256 zeros for output, 64 inputs and a small count."""
    rng = random.Random(seed)
    return f"""{PRELUDE}
kernel void random(global uint *out, global const uint *in, uint n) {{
local uint t[16]; uint i = get_global_id(0), l = get_local_id(0), x = in[i], y = 1, z = i, *p = &z;
uint own[2][3] = {{{{1, 2, 3}}, {{4, x, 6}}}}; uint4 v = vload4(l, in); S s = make(x);
{_block(rng, 3, True)} {_block(rng, 2, True)}
out[4 * i] = x + 3 * y + 5 * z; out[4 * i + 1] = v.x + v.y + v.w + fold(s, l) + own[l & 1][l % 3];
}}"""
