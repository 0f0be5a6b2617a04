"""Random kernels around the reads that clscope may take for harmless."""

import random

SEED_KERNEL = """
int twice(int x) { return 2 * x; }
void keep(int *to, int x) { *to = x; }
kernel void k(global int *cell, global int *out, int noise) {
    int guess = 0, x = 1, y = 2, few[2] = {3, 4};
    union { int whole; short half_[2]; } u = {5};
    out += 2 * get_global_id(0);
    int old = %s;
    %s
}"""
_LOOPS = (
    "do { guess = old; %(before)s old = %(exchange)s; %(after)s } while (old != guess);",
    "for (;;) { guess = old; %(before)s old = %(exchange)s; if (old == guess) break; %(after)s }",
    "guess = old; %(before)s while ((old = %(exchange)s) != guess) { guess = old; %(before)s }",
    "for (int t = 0; t < %(tries)d; t++) {"
    " guess = old; %(before)s old = %(exchange)s; if (old == guess) break; }",
    "do { guess = old; if (old > 6) break; %(before)s old = %(exchange)s; } while (old != guess);",
    "guess = old; %(before)s old = %(exchange)s;"
    " while (old != guess) { guess = old; %(before)s old = %(exchange)s; }",
)
_PLACES = ("x", "y", "few[0]", "few[guess & 1]", "u.whole", "u.half_[1]")


def seed_body(seed):
    """What follows the first read. It may count on that read, but never on how often it tried."""
    pick = random.Random(seed).choice

    def value(names):
        a, b = pick(names), pick(names)
        forms = (a, a, f"{a} + {b}", f"twice({a})", f"max((int){a}, 7)", f"({a} > 6 ? {b} : 9)")
        return pick(forms)

    def statement(names):
        place, text = pick(_PLACES), value(names)
        return pick(
            (
                *[""] * 3,
                *[f"{place} = {text};"] * 3,
                f"{place} += {text};",
                f"keep(&{pick('xy')}, {text});",
                f"if ({pick(names)} > 6) {place} = 8;",
                f"out[1] {pick(('=', '+='))} {text};",
            )
        )

    everything = ("guess", "old", *_PLACES)
    parts = {
        "before": statement(["guess"]) + statement(["guess"]),
        "after": pick(("", "", statement(["guess"]))),
        "tries": pick((1, 3)),
        "exchange": f"atomic_cmpxchg(cell, guess, {value(['guess', 'guess', *_PLACES])} + 1)",
    }
    ending = pick(("", f"out[0] = {value(everything)};"))
    return "\n".join((pick(("", statement(["old"]))), pick(_LOOPS) % parts, ending))


LANE_KERNEL = """
typedef struct { int x, y, z, w; } Four;
int4 turned(int4 v) { return v.yzwx; }
kernel void k(global int *in, global int4 *out, int lane, int n) {
    if (get_global_id(0)) { in[lane] = -1; return; }
    int4 v = 1, w = (int4)(2, 3, 5, 7);
    Four s = {1, 2, 3, 4}, t = s;
    int few[4] = {0};
    %s
}"""
_READS = (
    "v = vload4(0, in);",
    "v = *(global int4 *)in;",
    "v.xyz = vload3(0, in);",
    "v = vload8(0, in).even;",
    "s = *(global Four *)in; v.xy = (int2)(s.y, s.w);",
    "s = *(global Four *)in;",
)


def lane_body(seed):
    """Reads several lanes at once, mixes them, and stores some of what comes out."""
    chance = random.Random(seed)
    pick = chance.choice

    def lanes(count):
        return "".join(chance.sample("xyzw", count))

    def statement():
        a, b, c = (pick("vw") for _ in range(3))
        two = chance.randint(1, 3)
        return pick(
            (
                f"{a} = {b}.{''.join(chance.choices('xyzw', k=4))};",
                f"{a}.{lanes(two)} = {b}.{lanes(two)};",
                f"{a} = {b} {pick('+-*^')} {c};",
                f"{a} = {pick(('max', 'min', 'hadd', 'mul_hi', 'rotate'))}({b}, {c});",
                f"{a} = select({a}, {b}, {c} > 20);",
                f"{a} = {b} > 20 ? {a} : {c};",
                f"{a} = shuffle({b}, as_uint4({c}));",
                f"{a}.x = any({b} > 20);",
                f"{a}.y = dot(convert_float4({b} & 63), (float4)(1, 2, 3, 4));",
                f"{a} = convert_int4(cross(convert_float4({b} & 63), (float4)(1, 2, 3, 0)));",
                f"{a} = convert_int4(64 * normalize(convert_float4({b} & 63)));",
                f"{a} = convert_int4(convert_short4({b}));",
                f"{a} = as_int4(as_long2({b}).yx + 1);",
                f"{a} = convert_int4(as_short8({b}).{pick(('lo', 'hi', 'even'))});",
                f"{a} = turned({b});",
                f"{a}.z = {b}[n];",
                f"{a}[n] = {b}.w;",
                f"vstore4({b}, 0, few); {a}.x = few[{pick('0123n')}];",
                f"for (int r = 0; r < n; r++) {a} = {a}.{lanes(4)};",
                f"if ({b}.{lanes(1)} > 20) {a}.{lanes(1)} = 0;",
                f"s.{lanes(1)} = {b}.{lanes(1)};",
                f"t = s; {a}.{lanes(1)} = t.{lanes(1)};",
                f"{a}.x = ((int *)&s)[{pick('0123n')}];",
            )
        )

    count = chance.randint(1, 3)
    middle = [statement() for _ in range(chance.randint(1, 4))]
    return "\n".join((pick(_READS), *middle, f"out->{lanes(count)} = (v + w).{lanes(count)};"))
