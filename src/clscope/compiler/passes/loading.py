"""Reads a program's IR, and keeps one kernel of it with the functions that it calls."""

from clscope.compiler.ir.parser import parse
from clscope.compiler.program import Program
from clscope.compiler.unit import Unit, callees_first
from clscope.errors import ClscopeError
from clscope.symbols import BODY_PREFIX, USER_PREFIX

MOST_PRIVATE_BYTES = 256 << 20


def load_unit(program: Program, kernel: str, debug: bool) -> Unit:
    signature = program.kernels[kernel]
    if signature.private_bytes > MOST_PRIVATE_BYTES:
        raise ClscopeError(
            f"`{kernel}` has {signature.private_bytes} bytes of private memory; "
            f"the limit is {MOST_PRIVATE_BYTES}",
            "keep large arrays in a buffer",
        )
    module = parse(program.ir())
    symbol = signature.entry_point
    entry = module.functions.get(BODY_PREFIX + symbol) or module.functions[symbol]
    if signature.symbol:
        module.metadata[entry.metadata["!dbg"]].update(name=f'"{kernel}"')
    functions = callees_first(entry)
    # The other definitions go, and with them the wrappers that clang puts around kernels.
    module.functions = {name: f for name, f in module.functions.items() if not f.defined}
    for function in functions:
        function.name = USER_PREFIX + function.name.removeprefix(BODY_PREFIX)
        module.functions[function.name] = function
        if "!dbg" in function.metadata:
            module.metadata[function.metadata["!dbg"]].update(linkageName=None)
    return Unit(module, signature, entry, functions, debug)
