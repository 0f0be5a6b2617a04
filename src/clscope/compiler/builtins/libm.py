"""Templates that call the system's libm, always or for rare arguments.

A loop around such a call can still be vectorised: see `targets.cpu.libm_calls`.
"""

from clscope.compiler.builtins.templates import DOUBLE, FLOAT, UNARY, Template


def calls(name: str, signature: str = UNARY, *, is_rare: bool = False) -> list[Template]:
    """The float and double builtins of this name; or if `is_rare`, the helpers for `fallback`."""
    parameters = Template(name, signature, FLOAT + DOUBLE, "").parameters
    types, arguments = (", ".join(column) for column in zip(*parameters, strict=True))
    attributes = "const, cold" if is_rare else "const"
    return [
        Template(
            f"_libm_{name}" if is_rare else name,
            signature,
            (element,),
            f'extern $T libm_{symbol}({types}) __asm__("{symbol}") __attribute__(({attributes}));'
            f"return libm_{symbol}({arguments});",
            by_lane=True,
        )
        for element, symbol in (("float", f"{name}f"), ("double", name))
    ]


def fallback(call: str, is_hard: str, value: str) -> str:
    """Statements that return `value`, or in the lanes for which `is_hard` holds, libm's result."""
    return f"""
        $T result = {value};
        $B is_hard = {is_hard};
        if (__builtin_expect(@_any_true<$B>(is_hard), 0)) result = is_hard ? @_libm_{call} : result;
        return result;
        """
