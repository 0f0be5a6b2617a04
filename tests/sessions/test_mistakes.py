"""Each ordinary mistake gets a message that names its place and its cause."""

import pytest
from support import clscope
from support.sessions import ADD, ADD_SESSION, inputs_of, write_session

from clscope import ClscopeError

MISTAKES = [
    ('"Add_1D"', '"Add1D"', ":10: configurations.add.kernel", "did you mean `Add_1D`"),
    ("global =", "globl =", ":11: configurations.add.globl", "did you mean `global`"),
    ("global = 64\n", "", ":9: configurations.add", "`global` is missing"),
    ("global = 64", "global = 0", "add.global", "found 0, expected one to three sizes"),
    ("global = 64", "global = -64", "add.global", "not negative"),
    ("global = 64", "global = [4, 4, 2, 2]", "add.global", "one to three"),
    ("global = 64", 'global = "SIZE"', "add.global", "`SIZE` is not a define"),
    ("global = 64", 'global = "64 / 0"', "add.global", "by zero"),
    ("global = 64", "global = [64, 2]", "add.local", "one for each dimension"),
    ("local = 32", "local = 48", ":12: configurations.add.local", "round the global size up to 96"),
    ("64\nlocal = 32", "4096\nlocal = 4096", "add.local", "at most 1024"),
    ("local = 32", "iterations = 0", "add.iterations", "from 1 to"),
    ("{ n = 64 }", "{}", "add.arguments", "nothing is given for `int n`"),
    ("{ n = 64 }", "{ n = 64, N = 1 }", "arguments.N", "did you mean `n`"),
    ("{ n = 64 }", "{ n = 1.5 }", "arguments.n", "found 1.5, expected an int"),
    ("{ n = 64 }", "{ n = 3000000000 }", "arguments.n", "to 2147483647"),
    ("{ n = 64 }", '{ n = "c" }', "variables.c", "found a buffer, but `n` of `Add_1D` is a value"),
    ("{ n = 64 }", "{ n = 64, a = 3 }", "arguments.a", "found one number"),
    ("{ n = 64 }", '{ n = 64, a = "aa" }', "arguments.a", "did you mean `a`"),
    ("64, fill = 2", '64, type = "int"', ":6: variables.b.type", "found `int`, but `b`"),
    ("64, fill = 2", '64, type = "flaot"', "variables.b.type", "did you mean `float`"),
    ("64, fill = 2", "64, fill = 2, random = true", "variables.b", "both `fill` and `random`"),
    ("64, fill = 2", "64, values = [1, 2]", "variables.b", "holds 2 of `float`, expected 64"),
    ("64, fill = 2", "64, fill = 1e60", "variables.b", "at most 3.403e+38"),
    ("64, fill = 2", "64, random = { low = 3, high = 1 }", "b.random", "low to be below high"),
    ("64, fill = 2", '64, file = "kernal.cl"', "variables.b.file", "did you mean `kernel.cl`"),
    ("64, fill = 2", '64, file = "data\\new.csv"', "variables.b.file", "backslash"),
    ("64, fill = 2", '64, access = "readonly"', "b.access", "did you mean `read-only`"),
    ("64, fill = 2", '64, filter = "linear"', "variables.b", "found a sampler"),
    ("64, fill = 2", '64, parent = "a", offset = 128', "variables.b", "ends at byte 384"),
    ("c = { count = 64 }", "c = {}", ":7: variables.c", "how many elements"),
    ("c = { count = 64 }", "c = { count = 1e12 }", "variables.c.count", "at most 16 GiB"),
    ("expected.c", "expected.cc", "expected.cc", "did you mean `c`"),
    ('"kernel.cl"', '"nowhere/else.cl"', ":2: source", "there is no file"),
    ("format = 1", "format = 3", "has format 3", "upgrade clscope"),
    ("format = 1", "", "session.toml", "`format` is missing"),
    ("format = 1", 'format = 1\noptions = "-cl-fast"', ":2: options", "`-cl-fast` is unknown"),
    ('"Add_1D"', "Add_1D", "not valid TOML", "kernel = Add_1D"),
    ("[configurations.add]", "[configuration.add]", ":9:", "did you mean `configurations`"),
    ("local = 32", f"defines = {{ A = {[*range(40)]}, B = {[*range(40)]} }}", "1600", "1000"),
]


@pytest.mark.parametrize(("old", "new", "place", "cause"), MISTAKES)
def test_a_mistake_is_named(tmp_path, old, new, place, cause):
    assert ADD_SESSION.count(old) == 1
    with pytest.raises(ClscopeError) as caught:
        inputs_of(write_session(tmp_path, ADD_SESSION.replace(old, new)))
    message = caught.value.message
    assert "session.toml" in message
    assert place in message
    assert cause in f"{message} {caught.value.hint}"


def test_a_kernel_that_does_not_build_shows_the_compiler_log(tmp_path):
    run = clscope("run", write_session(tmp_path, source=ADD.replace("b[i]", "d[i]")))
    assert run.returncode == 2
    assert "kernel.cl:5:" in run.stderr
    assert "undeclared identifier 'd'" in run.stderr
    assert "Traceback" not in run.stderr


def test_a_wrong_pick_is_named(tmp_path):
    run = clscope("check", write_session(tmp_path), "-c", "ad")
    assert run.returncode == 2
    assert "did you mean `add`?" in run.stderr
