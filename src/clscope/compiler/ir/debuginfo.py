"""What the debug info says about scopes, variables and their types, in the source's terms."""

import os

from clscope.compiler.ir.metadata import Location, MetadataTable, Node
from clscope.compiler.tables import SourcePlace

_QUALIFIERS = frozenset(
    f"DW_TAG_{word}_type" for word in ("const", "volatile", "restrict", "atomic")
)
_SPELLINGS = {
    "unsigned char": "uchar",
    "unsigned short": "ushort",
    "unsigned int": "uint",
    "unsigned long": "ulong",
    "signed char": "char",
}


def file_of(node: Node) -> str:
    file = node.node("file")
    return os.path.join(file.string("directory"), file.string("filename")) if file else ""


def declared_at(function: Node) -> SourcePlace:
    return function.string("name"), file_of(function), function.number("line"), 0


def function_of(scope: Node) -> Node:
    while scope.kind != "DISubprogram" and (outer := scope.node("scope")):
        scope = outer
    return scope


def places(table: MetadataTable, location: Location | None) -> list[SourcePlace]:
    """A location and the inlined calls around it, innermost first."""
    found = []
    while location:
        scope = table[location.scope]
        name = function_of(scope).string("name")
        found.append((name, file_of(scope), location.line, location.column))
        location = location.inlined_at
    return found


def unqualified(type: Node | None, typedefs: bool = False) -> Node | None:
    """The type without its qualifiers, and if asked without its typedefs."""
    while type:
        tag = type.fields.get("tag")
        if tag not in _QUALIFIERS and not (typedefs and tag == "DW_TAG_typedef"):
            break
        type = type.node("baseType")
    return type


def size_of(type: Node | None) -> int:
    type = unqualified(type, typedefs=True)
    return type.number("size") // 8 if type else 0


def name_of(type: Node | None) -> str:
    """A type as OpenCL C spells it, such as `uint4*` or `struct Body`, without qualifiers."""
    suffix = ""
    while type := unqualified(type):
        name, tag = type.string("name"), type.fields.get("tag", "")
        if tag in ("DW_TAG_structure_type", "DW_TAG_union_type"):
            keyword = "struct" if tag == "DW_TAG_structure_type" else "union"
            return f"{keyword} {name}".strip() + suffix
        if name:
            return _SPELLINGS.get(name, name) + suffix
        if "DIFlagVector" in type.fields.get("flags", ""):
            suffix = "".join(map(str, extents_of(type))) + suffix
        else:
            suffix = ("*" if tag == "DW_TAG_pointer_type" else "[]") + suffix
        type = type.node("baseType")
    return "void" + suffix


def array_shape(type: Node | None) -> tuple[Node | None, tuple[int, ...]]:
    """The element type of an array of any rank, and its extents; no extents if it is no array."""
    extents: tuple[int, ...] = ()
    while (
        (bare := unqualified(type, typedefs=True))
        and bare.fields.get("tag") == "DW_TAG_array_type"
        and "DIFlagVector" not in bare.fields.get("flags", "")
    ):
        extents += extents_of(bare)
        type = bare.node("baseType")
    return type, extents


def extents_of(array: Node) -> tuple[int, ...]:
    ranges = array.node("elements")
    return tuple(r.number("count") for r in ranges.nodes() if r) if ranges else ()
