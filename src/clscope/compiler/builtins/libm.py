"""Templates that call the system's libm."""

from clscope.compiler.builtins.templates import FULL, UNARY, Template


def calls(name: str, signature: str = UNARY, *, is_slow_path: bool = False) -> list[Template]:
    """The float and double builtins of this name; or if `is_slow_path`, helpers `_slow_NAME`."""
    parameters = Template(name, signature, FULL, "").parameters
    types, arguments = (", ".join(column) for column in zip(*parameters, strict=True))
    return [
        Template(
            f"_slow_{name}" if is_slow_path else name,
            signature,
            (element,),
            f'extern $T libm_{symbol}({types}) __asm__("{symbol}") __attribute__((const));'
            f"return libm_{symbol}({arguments});",
            by_lane=True,
            is_slow_path=is_slow_path,
        )
        for element, symbol in (("float", f"{name}f"), ("double", name))
    ]
