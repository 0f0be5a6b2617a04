"""A fault inside a macro names the line of the macro's definition too."""

import numpy as np
import pytest
from support.kernels import run_kernel

from clscope.views.excerpt import excerpt


def macro_lines(result):
    (finding,) = result.findings
    return [(frame.function, excerpt(frame).marked) for frame in finding.macros]


SWAP = """
#define SWAP(p, x, y) do { \\
    int t = p[x]; \\
    p[x] = p[y]; \\
    p[y + 64] = t; } while (0)
---
"""
CASES = {
    "one line": ("#define AT(p, k) p[k]\n---\nb[i] = AT(a, i + 60);", [("AT", "p[k]")]),
    "brackets": ("#define AT(p, k) ((p)[(k)])\n---\nb[i] = AT(a, i + 60);", [("AT", "(p)[(k)]")]),
    "no arguments": ("#define LAST a[64]\n---\nb[i] = LAST;", [("LAST", "a[64]")]),
    "the third of its lines": (SWAP + "SWAP(a, i, i + 16);", [("SWAP", "p[y + 64]")]),
    "nested": (
        "#define IN(k) a[k]\n#define OUT(k) (a[0] + IN(k + 60))\n---\nb[i] = OUT(i);",
        [("IN", "a[k]")],
    ),
    "the definition in force": (
        "#if 0\n#define AT(k) a[k]\n#else\n#define AT(k) a[k + 60]\n#endif\n---\nb[i] = AT(i);",
        [("AT", "a[k + 60]")],
    ),
    "a builtin": (
        "#define GET(p) vload4(16, p).x\n---\nb[i] = GET(a);",
        [("GET", "vload4(16, p).x")],
    ),
    "a division": ("#define DIV(x, y) (x / y)\n---\nb[i] = DIV(n, a[0]);", [("DIV", "x / y")]),
    "in a function": (
        "#define AT(p) p[64]\nint f(global int *q) { return AT(q); }\n---\nb[i] = f(a);",
        [("AT", "p[64]")],
    ),
    "a barrier": (
        "#define SYNC() barrier(L)\n---\nif (l < 4) SYNC();",
        [("SYNC", "barrier(L)")],
    ),
    "both sides of a race": (
        "#define PUT(k) a[k] = 1\n#define GET(k) a[k]\n---\nPUT(i);\nb[i] = GET(i ^ 1);",
        [("PUT", "a[k]"), ("GET", "a[k]")],
    ),
    "written in the argument": ("#define TWICE(x) (2 * x)\n---\nb[i] = TWICE(a[i + 60]);", []),
    "beside a macro": ("#define FAR 60\n---\nb[i] = a[i + FAR];", []),
}


@pytest.mark.parametrize("name", CASES)
def test_the_macros_own_line(run_snippet, name):
    text, expected = CASES[name]
    assert macro_lines(run_snippet(text)) == expected


def test_a_loop_that_never_ends(run_snippet):
    text = "#define WAIT(p) \\\n  while (!atomic_or(p, 0))\n---\nWAIT(b);"
    (finding,) = run_snippet(text, kernel_timeout=0.2).findings
    assert [(frame.function, frame.text) for frame in finding.macros] == [
        ("WAIT", "  while (!atomic_or(p, 0))")
    ]


KERNEL = "kernel void k(global int *a) { printf(\"'\\\n'\"); a[0] = AT(a); }"


def test_a_macro_of_the_build_options():
    result = run_kernel(KERNEL, 1, 1, np.zeros(4, "i4"), options="-D N=2 -U M -D AT(p)=p[2*N]")
    (line,) = result.findings[0].macros
    assert (line.file, line.text) == ("<command line>", "#define AT(p) p[2*N]")


def test_a_macro_of_a_header(tmp_path):
    header = tmp_path / "a b.h"
    header.write_text("// Reads one.\n#define AT(p) \\\n    p[4]\n")
    source = f'#include "{header}"\n{KERNEL}'
    (line,) = run_kernel(source, 1, 1, np.zeros(4, "i4")).findings[0].macros
    assert (line.file, line.line, line.column) == (str(header), 3, 5)
