"""Gives a module that has no debug information a source: the listing of its own instructions.

Reports then quote the instruction, and gdb steps through the listing.
"""

import re

from clscope.compiler.ir.metadata import MetadataTable
from clscope.compiler.ir.values import name_of

_DEBUG_RECORD = re.compile(r"^    #dbg_.*\n", re.MULTILINE)
_DEBUG_ATTACHMENT = re.compile(r",? !dbg !\d+")
_DEBUG_ROOTS = re.compile(r"^!llvm\.(dbg\.cu|module\.flags) = .*\n", re.MULTILINE)
_NOISE = re.compile(r",? ![\w.]+ !\d+| #\d+| spir_func")
_NAME = re.compile(r'@(?:"[^"]*"|[-\w.$]+)')


def listing_name(digest: str) -> str:
    return f"spirv-{digest[:8]}.ll"


def with_listing(ir: str, table: MetadataTable, name: str) -> tuple[str, str]:
    """The IR with a line for each instruction, and the listing. The new nodes go to `table`."""
    for pattern in _DEBUG_RECORD, _DEBUG_ATTACHMENT, _DEBUG_ROOTS:
        ir = pattern.sub("", ir)
    file = table.add(f'!DIFile(filename: "{name}", directory: "")')
    unit = table.add(
        f"distinct !DICompileUnit(language: DW_LANG_OpenCL, file: {file}, emissionKind: FullDebug)"
    )
    flags = 'i32 7, !"Dwarf Version", i32 4', 'i32 2, !"Debug Info Version", i32 3'
    table.set("!llvm.module.flags", f"!{{{', '.join(table.add(f'!{{{f}}}') for f in flags)}}}")
    table.set("!llvm.dbg.cu", f"!{{{unit}}}")
    no_types = table.add("!DISubroutineType(types: !{})")
    lines, listed, scope = ir.split("\n"), list[str](), ""
    for position, line in enumerate(lines):
        if line.startswith("define ") and (symbol := _NAME.search(line)):
            quoted = name_of(symbol[0]).replace('"', "")
            place = f"file: {file}, line: {len(listed) + 1}, scopeLine: {len(listed) + 1}"
            scope = table.add(
                f'distinct !DISubprogram(name: "{quoted}", scope: {file}, {place}, '
                f"type: {no_types}, spFlags: DISPFlagDefinition, unit: {unit})"
            )
            lines[position] = f"{line.removesuffix('{')}!dbg {scope} {{"
        elif scope and re.match(r"  [^ ]", line) and not line.endswith("["):
            # A switch has several lines, and takes its location after the last.
            location = f"!DILocation(line: {len(listed) + 1}, column: 3, scope: {scope})"
            lines[position] += f", !dbg {table.add(location)}"
        if scope:
            listed.append(_NOISE.sub("", line.partition(" ; preds")[0]).rstrip())
            scope = "" if line == "}" else scope
    return "\n".join(lines), "\n".join([*listed, ""])
