"""Deep programs run, or are refused by a limit that the message names."""

import pytest
from support.commands import clscope
from support.sessions import write_session

SESSION = """
format = 1
source = "kernel.cl"
variables.a = { count = 1, fill = 7 }
configurations.k = { kernel = "k", global = 1, expected.a = { fill = 8 } }
"""


def kernel(body):
    return f"kernel void k(global int *a) {{ int x = *a; {body} }}"


def nested(depth, keyword="struct", members="v"):
    levels = (f"typedef {keyword} {{ S{n} {members}; }} S{n + 1};\n" for n in range(depth))
    return "typedef int S0;\n" + "".join(levels)


def variable(depth, keyword="struct"):
    body = f"S{depth} s = {{x}}, t = s; *a = t{'.v' * depth} + 1;"
    return nested(depth, keyword) + kernel(body)


def parameter(depth):
    return nested(depth) + f"kernel void k(global S{depth} *a) {{ ++*(global int *)a; }}"


def array(depth):
    return kernel(f"int s{'[1]' * depth} = {{x}}; *a = s{'[x - 7]' * depth} + 1;")


def calls(depth):
    chain = (f"int f{n + 1}(int x) {{ return f{n}(x); }}\n" for n in range(1, depth))
    return "int f1(int x) { return x + 1; }\n" + "".join(chain) + kernel(f"*a = f{depth}(x);")


RUNS = {
    "struct": variable(100),
    "array": array(100),
    "calls": calls(256),
    "pointer": kernel(f"int {'*' * 1100} p[2] = {{0}}; *a = 8 + (p[x - 7] != 0);"),
    "sum": kernel(f"*a = 1 + x{' + x - 7' * 600};"),
    "else-if": kernel("".join(f"if (x == {n}) *a = {n + 1}; else\n" for n in range(1100)) + ";"),
    "if": kernel("".join(f"if (x < {n + 8})\n" for n in range(1100)) + "*a = 8;"),
}
REFUSED = {
    "struct": (variable(101), "the limit is 100 levels"),
    "union": (variable(400, "union"), "the limit is 100 levels"),
    "parameter": (parameter(400), "the limit is 100 levels"),
    "constant": (
        nested(400) + "constant S400 c = {8};" + kernel("*a = *(constant int *)&c;"),
        "the limit is 100 levels",
    ),
    "array": (array(1100), "the limit is 100 levels"),
    "doubling": (
        nested(25, members="v, w") + kernel("*a = (long)((global S25 *)a + x);"),
        "too many members",
    ),
    "calls": (calls(257), "calls nest 257 deep in the kernel 'k': the limit is 256"),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_deep_program_computes_the_right_value(tmp_path, name):
    run = clscope("run", write_session(tmp_path, SESSION, RUNS[name]))
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("name", REFUSED)
def test_a_program_past_a_limit_is_refused_by_name(tmp_path, name):
    source, cause = REFUSED[name]
    run = clscope("run", write_session(tmp_path, SESSION, source))
    assert run.returncode == 2 and cause in run.stderr, run.stderr
