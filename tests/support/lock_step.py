"""Random warp-synchronous kernels, and a model that runs them as a GPU does: under masks.

The model shares nothing with clscope. It keeps a vector clock for each lane, and joins the clocks
of the lanes that run an access together, or that come together after a branch.
"""

import random

LANES = 8
WORDS = 16


class RaceFound(Exception):
    pass


def generate(seed):
    """A list of statements. Each is a tuple that starts with its kind."""
    pick = random.Random(seed)
    is_careful = pick.random() < 0.7

    def condition():
        return pick.choice([f"l < {pick.randrange(LANES)}", f"l & {pick.randrange(1, 8)}", "x & 1"])

    def block(depth, in_loop):
        return [statement(depth, in_loop) for _ in range(pick.randint(1, 4 - depth // 2))]

    def statement(depth, in_loop):
        index = f"(l ^ {pick.randrange(WORDS)})"
        kinds = ["read", "write"] * 2 + ["if", "else", "loop", "call"] * (depth < 3)
        kind = pick.choice(kinds + ["continue"] * in_loop)
        if kind == "else" and is_careful:
            kind = "if"
        match kind:
            case "read" | "write":
                return kind, index if is_careful else pick.choice([index, index, "(l >> 1)"])
            case "if" | "else":
                other = block(depth + 1, in_loop) if kind == "else" else []
                return "if", condition(), block(depth + 1, in_loop), other
            case "loop":
                return kind, pick.choice(["2", "(l & 3)", "(x & 3)"]), block(depth + 1, True)
            case "call":
                return kind, block(depth + 1, False)
        return kind, condition()

    return block(0, False) + block(0, False)


def source(statements):
    helpers = []

    def text(block):
        return "\n".join(map(line, block))

    def line(statement):
        match statement:
            case "read", index:
                return f"x = (3 * x + t[{index}]) & 1023;"
            case "write", index:
                return f"t[{index}] = ++stamp * {LANES} + l;"
            case "if", condition, then, other:
                return f"if ({condition}) {{\n{text(then)}\n}} else {{\n{text(other)}\n}}"
            case "loop", count, body:
                return f"for (int k = {count}; k > 0; k--) {{\n{text(body)}\n}}"
            case "continue", condition:
                return f"if ({condition}) continue;"
            case "call", body:
                inner = text(body)
                helpers.append(
                    f"int2 f{len(helpers)}(global int *t, int l, int x, int stamp) {{\n"
                    f"{inner}\nreturn (int2)(x, stamp);\n}}\n"
                )
                return f"{{ int2 r = f{len(helpers) - 1}(t, l, x, stamp); x = r.x; stamp = r.y; }}"

    body = text(statements)
    return (
        "".join(helpers) + "kernel void k(global int *words, global int *out) {\n"
        f"global int *t = words + get_global_id(0) / {LANES} * {WORDS};\n"
        f"int l = get_local_id(0) % {LANES}, x = l, stamp = 9;\n"
        f"{body}\nout[get_global_id(0)] = x;\n}}"
    )


class Model:
    """One warp. Raises `RaceFound` if the kernel has a race. No two stores have the same value."""

    def __init__(self, statements):
        self.words = list(range(WORDS))
        self.x = list(range(LANES))
        self.stamps = [9] * LANES
        self.clocks = [[0] * LANES for _ in range(LANES)]
        self.history = [[] for _ in range(WORDS)]
        self.run(statements, set(range(LANES)))

    def value(self, expression, lane):
        return eval(expression, {"l": lane, "x": self.x[lane]})

    def join(self, lanes):
        joined = [max(column) for column in zip(*(self.clocks[n] for n in lanes), strict=True)]
        for lane in lanes:
            self.clocks[lane] = list(joined)

    def access(self, index, lanes, writes):
        for lane in lanes:
            word, clock = self.value(index, lane), self.clocks[lane]
            clock[lane] += 1
            for other, time, wrote in self.history[word]:
                if (writes or wrote) and time > clock[other]:
                    raise RaceFound
            self.history[word].append((lane, clock[lane], writes))
            if writes:
                self.stamps[lane] += 1
                self.words[word] = self.stamps[lane] * LANES + lane
            else:
                self.x[lane] = (3 * self.x[lane] + self.words[word]) & 1023

    def run(self, block, lanes):
        """Returns the lanes that reach the end, and have not gone on to their next iteration."""
        for statement in block:
            match statement:
                case ("read" | "write") as kind, index:
                    self.access(index, lanes, kind == "write")
                case "if", condition, then, other:
                    taken = {lane for lane in lanes if self.value(condition, lane)}
                    lanes = self.run(then, taken) | self.run(other, lanes - taken)
                case "loop", count, body:
                    counts = {lane: self.value(count, lane) for lane in lanes}
                    for turn in range(max(counts.values(), default=0)):
                        running = {lane for lane in lanes if counts[lane] > turn}
                        self.run(body, running)
                        self.join(running)
                case "continue", condition:
                    lanes = {lane for lane in lanes if not self.value(condition, lane)}
                case "call", body:
                    self.run(body, lanes)
            self.join(lanes)
        return lanes
