import dataclasses
import re

import pytest
from compiler.builtins.declarations import declared_symbols, function_types

from clscope.compiler import builtins
from clscope.compiler.builtins import images
from clscope.compiler.builtins.mangling import demangle, mangle
from clscope.compiler.builtins.types import Atomic, Named, NumberType, Overload, Pointer
from clscope.compiler.frontend.clang import translate_library
from clscope.compiler.passes.intrinsics import is_lowered
from clscope.errors import ClscopeError
from clscope.executor.launch import ImageLayout


@pytest.fixture(scope="module")
def declared():
    """OpenCL C 3.0 with every feature declares all that the earlier versions do."""
    symbols = declared_symbols("CL3.0")
    assert len(symbols) > 12000
    return symbols


def test_every_declared_builtin_is_either_provided_or_lowered(declared):
    def claims(symbol):
        return builtins.provides(symbol) + is_lowered(demangle(symbol).name)

    assert [symbol for symbol in declared if claims(symbol) != 1] == []


@pytest.mark.parametrize("pure", [True, False])
def test_every_provided_builtin_compiles_with_the_declared_type(declared, pure):
    wanted = {
        symbol: type_
        for symbol, type_ in declared.items()
        if builtins.provides(symbol) and demangle(symbol).is_pure == pure
    }
    ir = translate_library(builtins.source_for(wanted))
    assert function_types(ir, "define") == wanted
    for symbol in filter(demangle, function_types(ir, "declare")):
        assert not pure, "a pure builtin needs nothing but libm"
        overload = demangle(symbol)
        assert is_lowered(overload.name) or (overload.is_pure and builtins.provides(symbol))


def test_no_pure_builtin_promises_the_optimiser_anything(declared):
    """No pass cleans their bodies, and they must be defined for any argument."""
    pure = [s for s in declared if builtins.provides(s) and demangle(s).is_pure]
    ir = translate_library(builtins.source_for(pure))
    code = "\n".join(line for line in ir.splitlines() if line.startswith("  "))
    flags = "nsw|nuw|exact|nneg|disjoint|samesign|noundef|nnan|ninf|nsz|arcp|afn|reassoc|fast"
    assert set(re.findall(rf" ({flags}|[su]div|[su]rem|unreachable)(?=\s)", code)) == set()


def test_every_declared_symbol_is_read_and_written_back(declared):
    assert [symbol for symbol in declared if mangle(demangle(symbol)) != symbol] == []


@pytest.mark.parametrize(
    ("symbol", "name", "parameters"),
    [
        ("_Z12get_work_dimv", "get_work_dim", ()),
        (
            "_Z5fractDv3_DhPU3AS3S_",
            "fract",
            (NumberType("half", 3), Pointer(NumberType("half", 3), "local")),
        ),
        (
            "_Z1fPU3AS2Kj11ocl_samplerS1_",
            "f",
            (Pointer(NumberType("uint"), "constant", const=True), *[Named("ocl_sampler")] * 2),
        ),
        (
            "_Z1fPU3AS4VU7_Atomicl",
            "f",
            (Pointer(Atomic(NumberType("long")), "generic", volatile=True),),
        ),
    ],
)
def test_demangle(symbol, name, parameters):
    assert demangle(symbol) == Overload(name, parameters)


@pytest.mark.parametrize(
    "symbol", ["", "sin", "_Z", "_Z3sin", "_Z9sinf", "_Z3sinS_", "_Z3sinDv4_", "_Z1f" + "P" * 5000]
)
def test_other_symbols_are_not_demangled(symbol):
    assert demangle(symbol) is None


@pytest.mark.parametrize(
    "symbol", ["_Z3sini", "_Z3sinDv5_f", "_Z3sinff", "_Z5fractfPU3AS2f", "sin"]
)
def test_an_overload_that_opencl_lacks_is_refused_by_name(symbol):
    assert not builtins.provides(symbol)
    with pytest.raises(ClscopeError, match=symbol):
        builtins.source_for([symbol])


def test_the_hot_float_functions_call_nothing_outside():
    names = ("exp", "exp2", "log", "log2", "sin", "cos", "rsqrt", "pow", "convert_int")
    source = builtins.source_for(
        mangle(Overload(name, (NumberType("float"),) * (1 + ("pow" in name)))) for name in names
    )
    called = set(re.findall(r"^declare .*?@(?:llvm\.)?(\w+)", translate_library(source), re.M))
    exact = {"fabs", "copysign", "fma", "fmuladd", "rint", "sqrt", "fshl", "umax"}
    assert called <= {"lifetime", "expect", *exact}


def test_lanewise_builtins():
    assert all(map(builtins.is_lanewise, ("sin", "clamp", "select", "convert_int4_sat", "isnan")))
    assert not any(map(builtins.is_lanewise, ("dot", "cross", "normalize", "any", "shuffle", "x")))


def test_image_fields_are_numbered_as_the_executor_numbers_them():
    assert tuple(field.name for field in dataclasses.fields(ImageLayout)) == images.FIELDS
