"""Reads each kernel's signature from the IR's metadata and debug info."""

import re

from clscope.compiler.building.validation import CallGraph, source_name
from clscope.compiler.frontend.kernel_names import readable_names
from clscope.compiler.ir import debuginfo, types
from clscope.compiler.ir.metadata import Node
from clscope.compiler.ir.model import Function, Global, Module
from clscope.compiler.signature import KernelSignature, Parameter
from clscope.symbols import BODY_PREFIX

_HANDLE_SIZE = 8
_HINTED_TYPE = re.compile(r"(?:<(\d+) x )?(\w+)")
_INTEGER_NAMES = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}


def read(module: Module, graph: CallGraph) -> dict[str, KernelSignature]:
    """In the order of the IR, which is that of the source."""
    stack_bytes: dict[Function, int] = {}
    owners: dict[Function, frozenset[str]] = {}
    local_bytes = _local_bytes(module)
    for function, (callees, symbols, own) in graph.items():
        deepest = max((stack_bytes[callee] for callee in callees), default=0)
        # With clang, a kernel's entry only forwards its arguments to the body.
        only_forwards = function.is_kernel and BODY_PREFIX + function.name in module.functions
        stack_bytes[function] = deepest if only_forwards else own + deepest
        used = (each.name.partition(".")[0] for each in symbols if isinstance(each, Global))
        names = frozenset(local_bytes.keys() & {source_name(module, function), *used})
        owners[function] = names.union(*(owners[callee] for callee in callees))
    kernels = [each for each in module.functions.values() if each.is_kernel and each.defined]
    readable, signatures = readable_names(each.name for each in kernels), {}
    for kernel in kernels:
        name, local = readable[kernel.name], sum(local_bytes[each] for each in owners[kernel])
        signatures[name] = _signature(module, kernel, name, local, stack_bytes[kernel])
    return signatures


def _local_bytes(module: Module) -> dict[str, int]:
    """For each kernel that has `__local` variables. clang names them `kernel.variable`; a variable
    with any other name stands for itself."""
    sizes: dict[str, int] = {}
    for variable in module.globals.values():
        if variable.space == types.LOCAL:
            kernel = variable.name.partition(".")[0]
            start = types.round_up(sizes.get(kernel, 0), variable.align or 1)
            sizes[kernel] = start + variable.content.size
    return sizes


def _signature(
    module: Module, kernel: Function, name: str, local_bytes: int, private_bytes: int
) -> KernelSignature:
    nodes = {key[1:]: module.metadata[reference] for key, reference in kernel.metadata.items()}
    subprogram = nodes.get("dbg")
    required = None
    if "reqd_work_group_size" in nodes:
        x, y, z = nodes["reqd_work_group_size"].numbers()
        required = (x, y, z)
    return KernelSignature(
        name=name,
        parameters=_parameters(kernel, nodes),
        file=debuginfo.file_of(subprogram) if subprogram else "",
        line=subprogram.number("line") if subprogram else 0,
        local_bytes=local_bytes,
        private_bytes=private_bytes,
        required_local_size=required,
        attributes=_attributes(nodes),
        uniform_groups='"uniform-work-group-size"="true"' in kernel.attributes,
        symbol=kernel.name if name != kernel.name else "",
        sub_group_size=width.numbers()[0]
        if (width := nodes.get("intel_reqd_sub_group_size"))
        else 0,
    )


def _parameters(kernel: Function, nodes: dict[str, Node]) -> tuple[Parameter, ...]:
    """A kernel that is marked `nodebug` has no declared types."""
    prototype = nodes["dbg"].node("type") if "dbg" in nodes else None
    declared = prototype.node("types") if prototype else None
    columns = zip(
        nodes["kernel_arg_name"].strings(),
        nodes["kernel_arg_addr_space"].numbers(),
        nodes["kernel_arg_type"].strings(),
        nodes["kernel_arg_base_type"].strings(),
        nodes["kernel_arg_type_qual"].strings(),
        nodes["kernel_arg_access_qual"].strings(),
        declared.nodes()[1:] if declared else [None] * len(kernel.parameters),
        [(each.by_value or each.type).size for each in kernel.parameters],
        strict=True,
    )
    return tuple(_parameter(*column) for column in columns)


def _parameter(
    name: str,
    space: int,
    type_name: str,
    base_type: str,
    qualifiers: str,
    access: str,
    declared: Node | None,
    passed_size: int,
) -> Parameter:
    size = element_size = _HANDLE_SIZE
    element_type = type_name
    if access != "none":
        kind = "image"
    elif base_type == "sampler_t":
        kind = "sampler"
    elif space == types.PRIVATE:
        kind = "value"
        size = element_size = passed_size
    else:
        kind = "local" if space == types.LOCAL else "buffer"
        pointer = debuginfo.unqualified(declared, typedefs=True)
        element_type = type_name.removesuffix("*").strip()
        # void and incomplete types are counted in bytes.
        element_size = debuginfo.size_of(pointer and pointer.node("baseType")) or 1
    return Parameter(
        name=name,
        kind=kind,
        space=types.SPACE_NAMES[space],
        type_name=type_name,
        size=size,
        element_type=element_type,
        element_size=element_size,
        qualifiers=tuple(qualifiers.split()),
        access=access,
    )


def _attributes(nodes: dict[str, Node]) -> str:
    found = [
        f"{name}({','.join(map(str, nodes[name].numbers()))})"
        for name in ("reqd_work_group_size", "work_group_size_hint")
        if name in nodes
    ]
    if "vec_type_hint" in nodes:
        value, signed = nodes["vec_type_hint"].items
        if hinted := _HINTED_TYPE.match(value.replace("< ", "<")):
            prefix = "u" if hinted[2] in _INTEGER_NAMES and signed == "i32 0" else ""
            element = _INTEGER_NAMES.get(hinted[2], hinted[2])
            found.append(f"vec_type_hint({prefix}{element}{hinted[1] or ''})")
    return " ".join(found)
