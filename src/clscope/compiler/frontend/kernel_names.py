"""Readable names for the kernels of C++ compilers, whose symbols are mangled."""

import re
from collections.abc import Iterable

from clscope.binary.names import readable

_LONGEST = 120
_TYPE_NAME = "typeinfo name for "
"""DPC++ names a kernel after the type of its lambda, or after the type that the user gives."""
_LAMBDA = re.compile(r"\{lambda\([^()]*\)#(\d+)\}|'lambda(\d*)'\([^()]*\)")


def readable_names(symbols: Iterable[str]) -> dict[str, str]:
    """By symbol. No two are the same."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for symbol in symbols:
        name = plain = readable_name(symbol)
        count = 1
        while name in taken:
            count += 1
            name = f"{plain}#{count}"
        names[symbol] = name
        taken.add(name)
    return names


def readable_name(symbol: str) -> str:
    if not symbol.startswith("_Z"):
        return symbol
    name = readable(symbol).removeprefix(_TYPE_NAME).replace("sycl::_V1::", "sycl::")
    name = _LAMBDA.sub(_lambda, name).replace("(anonymous namespace)::", "")
    name = re.sub(r"^((auto|void) )+", "", name)  # The result of a template around the lambda.
    while (shorter := re.sub(r"\([^()]*\)( const)?(?=::|$)", "", name)) != name:
        name = shorter
    name = name.replace("::operator::", "::").replace("::operator()::", "::")
    while len(name) > _LONGEST and (shorter := re.sub(r"<[^<>]*>", "\0", name)) != name:
        name = shorter
    return name.replace("\0", "<...>")


def _lambda(match: re.Match[str]) -> str:
    """The two demanglers of the Itanium ABI count lambdas differently."""
    return f"lambda{match[1] or int(match[2] or -1) + 2}"
