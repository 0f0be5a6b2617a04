"""The IR reader and printer, with clang as the judge."""

import random
from pathlib import Path

import pytest
from support.random_programs import program

from clscope.compiler.build import build
from clscope.compiler.ir.parser import parse
from clscope.compiler.ir.printer import render
from clscope.compiler.ir.tokens import IRError
from clscope.settings import Settings
from clscope.toolchain import tools

ODD = r"""
typedef struct __attribute__((packed)) { char c; constant char *s; double d; } P;
constant P packed[2] = {{1, "a\"\\;\n", 0.1}}; global int x, *global p = &x + 1;
kernel void größe(read_only image2d_t image, sampler_t sampler, global float3 *out, P given) {
    local int t[2][3]; t[1][2] = 1; int over;
    switch (x) { case -1: goto end; case 2: out->xz = -read_imagef(image, sampler, (int2)(0)).xy; }
    printf("%d %f", __builtin_add_overflow(x, 1, &over), packed[x].d + given.d); end:;
}"""


def ir_of(source):
    return build(
        source.encode(), "-cl-std=CL2.0 -cl-fast-relaxed-math", Path.cwd(), Settings()
    ).ir()


def as_clang_prints_it(ir):
    arguments = [
        "-cc1",
        "-triple",
        "spir64-unknown-unknown",
        "-x",
        "ir",
        "-emit-llvm",
        "-o",
        "-",
        "-",
    ]
    return tools.checked_clang(arguments, stdin=ir.encode()).stdout


@pytest.mark.parametrize("source", [ODD, program(0)], ids=["odd", "random"])
def test_round_trip(source):
    ir = ir_of(source)
    assert as_clang_prints_it(render(parse(ir))) == as_clang_prints_it(ir)


def test_damaged_ir_gives_only_clean_errors():
    lines, rng, refused = ir_of(ODD).split("\n"), random.Random(0), 0
    code = [n for n, line in enumerate(lines) if line and line[0] not in "!;"]
    for _ in range(400):
        damaged, at = list(lines), rng.choice(code)
        words = damaged[at].split(" ")
        words[rng.randrange(len(words))] = rng.choice(
            ["", "(", "}", "%x", "i0", "<", "9" * 30, '"', rng.choice(words)]
        )
        damaged[at] = " ".join(words)[: rng.choice([None, rng.randrange(80)])]
        try:
            for function in parse("\n".join(damaged)).functions.values():
                function.instructions()
        except IRError as error:
            refused += "cannot read the LLVM IR" in error.message
    assert refused > 100
