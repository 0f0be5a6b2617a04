import ctypes
import math
import os
import subprocess
import sys

import pytest

from clscope.errors import ClscopeError
from clscope.system import machine
from clscope.toolchain import c, tools


def test_our_c_builds_with_libc_and_is_rebuilt_when_a_header_changes(tmp_path):
    source = tmp_path / "sum.c"
    source.write_text(
        '#include <math.h>\n#include "near.h"\n#include "made.h"\n'
        "static __thread double total;\n"
        "double sum(double x) { return total += exp(x) + NEAR + other(); }\n"
    )
    generated = {"made.h": "int other(void);", "other.c": "int other(void) { return 100; }"}

    def result(near):
        (tmp_path / "near.h").write_text(f"#define NEAR {near}\n")
        function = ctypes.CDLL(c.shared_library("sum", [source], generated)).sum
        function.restype = ctypes.c_double
        return function(ctypes.c_double(1))

    assert result(10) == pytest.approx(math.e + 110)
    assert result(20) == pytest.approx(math.e + 120)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("int f(int unused) { return 0; }", "unused parameter"),
        ("int g(void); int f(void) { return g(); }", "undefined symbol: g"),
    ],
)
def test_warnings_and_undefined_symbols_fail_the_build(text, complaint):
    with pytest.raises(tools.ToolchainError, match=complaint):
        c.shared_library("bad", [], {"bad.c": text})


def test_the_environment_does_not_steer_clang(tmp_path, monkeypatch):
    (tmp_path / "stray.h").touch()
    monkeypatch.setenv("CPATH", str(tmp_path))
    result = tools.clang(["-x", "c", "-E", "-"], stdin=b"#include <stray.h>")
    assert b"'stray.h' file not found" in result.stderr


def test_another_platform_is_named(monkeypatch):
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Linux", "", "", "", "aarch64")))
    with pytest.raises(ClscopeError, match="x86-64; this is linux on aarch64"):
        machine.require_supported_platform()


def test_a_cached_build_imports_neither_the_ir_reader_nor_subprocess():
    code = """
import sys
from pathlib import Path
from clscope.compiler.build import build
from clscope.settings import Settings
assert "k" in build(b"kernel void k() {}", "", Path.cwd(), Settings()).kernels
print(sorted({"subprocess", "clscope.compiler.ir.parser"} & sys.modules.keys()))
"""
    cold, warm = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    assert cold == b"['clscope.compiler.ir.parser', 'subprocess']\n"
    assert warm == b"[]\n"
