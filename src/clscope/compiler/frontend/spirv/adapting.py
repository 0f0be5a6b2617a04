"""Edits the translator's IR until it has all that clang's has for OpenCL C."""

import os
import re
from typing import NamedTuple

from clscope.compiler.frontend.kernel_names import readable_name
from clscope.compiler.frontend.libraries import is_library_header
from clscope.compiler.frontend.spirv import listing
from clscope.compiler.frontend.spirv.parameters import describe_parameters
from clscope.compiler.ir import debuginfo
from clscope.compiler.ir.metadata import MetadataTable
from clscope.compiler.ir.model import Function, Module
from clscope.compiler.ir.parser import parse
from clscope.compiler.ir.strings import escape
from clscope.compiler.ir.values import name_of
from clscope.symbols import FROM_SPIRV, OPTIMISED

_EDITS = {
    # DWARF's way to name an address space, which gdb cannot follow and does not need.
    r"DW_OP_constu, \d+, DW_OP_swap, DW_OP_xderef(, )?": "",
    r"^    #dbg_(label\(|\w+\((!|[^%@]* (undef|poison),)).*\n": "",
    # Without it, gdb calls a lambda by its class, and not by all the functions around it.
    r'(DISubprogram\(name: "operator\(\)[^"]*"), linkageName: "_ZZ\w+"': r"\1",
    r"^(attributes .*) noinline\b": r"\1",
    r"^(attributes .*) optnone\b": r"\1",
}
_KERNEL = re.compile(r'^(define .*\bspir_kernel .*?(@(?:"[^"]*"|[-\w.$]+)).*) \{$', re.MULTILINE)
_VALUE_RECORD = re.compile(r"^    #dbg_value\(.*\n", re.MULTILINE)
_MANGLED_CLASS = re.compile(r'DW_TAG_class_type, name: "(_ZTS\w+)"')
_NODE = re.compile(r"^!.*\n", re.MULTILINE)


class Adapted(NamedTuple):
    ir: str
    files: list[str]
    """The user's source files that the debug information names."""
    listing: str
    """The text that stands for them, if there is no debug information."""
    is_optimised: bool


def adapt(ir: str, listing_name: str) -> Adapted:
    """May raise `IRError`."""
    for pattern, replacement in _EDITS.items():
        ir = re.sub(pattern, replacement, ir, flags=re.MULTILINE)
    module, text = parse(ir), ""
    if not all(map(_has_lines, _kernels(module))):
        ir, text = listing.with_listing(ir, module.metadata, listing_name)
        ir = _with_nodes(ir, module.metadata)
        module = parse(ir)
    table, kernels = module.metadata, _kernels(module)
    names = {each.name: describe_parameters(each, table) for each in kernels}

    def with_names(heading: re.Match[str]) -> str:
        rest = re.sub(r" !kernel_arg_(name|type) !\d+", "", heading[1])
        own, types = names[name_of(heading[2])]
        return f"{rest} !kernel_arg_name {own} !kernel_arg_type {types} {{"

    _name_closures(table)
    table.set(FROM_SPIRV, "!{}")
    if is_optimised := any(map(_is_optimised, kernels)):
        table.set(OPTIMISED, "!{}")
    ir = _with_nodes(_KERNEL.sub(with_names, _VALUE_RECORD.sub("", ir)), table)
    files = [] if text else _source_files(table)
    return Adapted(ir, files, text, is_optimised)


def _kernels(module: Module) -> list[Function]:
    return [each for each in module.functions.values() if each.is_kernel and each.defined]


def _has_lines(kernel: Function) -> bool:
    return "!dbg" in kernel.metadata and any(each.location for each in kernel.instructions())


def _name_closures(table: MetadataTable) -> None:
    """The translator gives a lambda's class its mangled name, which gdb would show."""
    for reference, text in list(table.texts.items()):
        if match := _MANGLED_CLASS.search(text):
            name = readable_name(match[1]).rpartition("::")[2]
            table[reference].update(name=escape(name.encode()))


def _with_nodes(ir: str, table: MetadataTable) -> str:
    return _NODE.sub("", ir) + "".join(f"{key} = {text}\n" for key, text in table.texts.items())


def _source_files(table: MetadataTable) -> list[str]:
    """Those that have code, under the names that the IR has for them."""
    scopes = {
        reference
        for reference, text in table.texts.items()
        if text.startswith(("distinct !DISubprogram(", "distinct !DILexicalBlock", "!DILexical"))
    }
    files = {debuginfo.file_of(table[each]) for each in scopes}
    return sorted(name for name in files if os.path.isabs(name) and not is_library_header(name))


def _is_optimised(kernel: Function) -> bool:
    """Without optimisation, a compiler starts by putting each parameter in a variable."""
    plain = {each for each in kernel.parameters if not each.by_value}
    stores = (each for each in kernel.blocks[0].instructions if each.op == "store")
    return bool(plain) and plain.isdisjoint(each.operands[0] for each in stores)
