"""Asks our clang which builtins it declares, and by which symbols programs call them.

clang declares a builtin only when its name is looked up, and cannot list the names. So every name
in the header that PoCL takes from clang is tried, and the failed calls in the AST list each
overload that was considered.
"""

import re
from pathlib import Path

from support import missing

from clscope.compiler.frontend import clang
from clscope.compiler.frontend.options import BuildOptions
from clscope.toolchain import tools

CLANG_HEADER = Path("/usr/share/pocl/include/opencl-c.h")
PRAGMAS = "".join(f"#pragma OPENCL EXTENSION cl_khr_fp{bits} : enable\n" for bits in (16, 64))

VECTOR = r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)"
ELEMENT = r"(unsigned )?(char|short|int|long|half|float|double)"


def declared_symbols(language):
    """The IR type of each symbol."""
    calls = []
    for number, (name, type_) in enumerate(sorted(_overloads(language))):
        parameters = _parameters(type_)
        declared = ", ".join(f"{text} a{index}" for index, text in enumerate(parameters))
        arguments = ", ".join(f"a{index}" for index in range(len(parameters)))
        calls.append(f"void call{number}({declared or 'void'}) {{ (void){name}({arguments}); }}\n")
    result = _clang(language, "".join(calls), "-emit-llvm", "-disable-llvm-passes", "-o", "-")
    assert result.returncode == 0, result.stderr.decode()[:2000]
    symbols = function_types(result.stdout.decode(), "declare")
    assert len(symbols) > 0.99 * len(calls)
    return symbols


def function_types(ir, keyword):
    """The result and parameters of each external function that IR declares or defines."""
    heads = re.findall(rf"^{keyword} (?:dso_local )?spir_func (.*?) @(\w+)\((.*)\) ", ir, re.M)
    return {name: (result, re.sub(r" %\w+", "", parameters)) for result, name, parameters in heads}


def _overloads(language):
    if not CLANG_HEADER.exists():
        missing("clang's opencl-c.h (Debian package libpocl2-common)")
    names = set(re.findall(r"\b([a-z]\w+)\s*\(", CLANG_HEADER.read_text()))
    probes = "".join(
        f"#ifndef {name}\nvoid probe_{name}(struct nothing s) {{ {name}(s); }}\n#endif\n"
        for name in names
    )
    flags = ("-ferror-limit", "0", "-fno-spell-checking", "-ast-dump=json")
    dump = _clang(language, "struct nothing { int a; };\n" + probes, *flags).stdout.decode()
    lookup = r'"kind": "FunctionDecl",\s*"name": "(\w+)",\s*"type": \{\s*"qualType": "([^"]*)"'
    return {(name, type_) for name, type_ in re.findall(lookup, dump) if not name.startswith("__")}


def _parameters(function_type):
    """clang prints vector types in a form that it cannot read."""
    text = re.sub(
        rf"{ELEMENT}([\w ]*\*)?{VECTOR}",
        lambda match: f"{'u' if match[1] else ''}{match[2]}{match[4]}{match[3] or ''}",
        re.sub(f"{VECTOR}$", "", function_type),
    )
    text = re.sub(
        r"_Atomic\((unsigned )?(\w+)\)", lambda m: f"atomic_{'u' if m[1] else ''}{m[2]}", text
    )
    listed = re.sub(r"\b__(size_t|ptrdiff_t)|\benum ", r"\1", text[text.index("(") + 1 : -1])
    return [] if listed in ("", "void") else listed.split(", ")


def _clang(language, source, *flags):
    arguments = clang.language_arguments(BuildOptions(language=language))
    command = ["-cc1", "-triple", clang.TRIPLE, *arguments, *flags, "-"]
    return tools.clang(command, stdin=(PRAGMAS + source).encode())
