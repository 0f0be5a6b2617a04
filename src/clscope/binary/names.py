"""Readable names for the symbols of C++, Rust and Fortran."""

import re
from functools import lru_cache

_CLONE = re.compile(r"(_Z[^.]+)((?:\.[\w$]+)+)")
_FORTRAN_MODULE_PROCEDURES = (
    re.compile(r"__([a-z]\w*?)_N?MOD_([\w.]+)"),  # gfortran, IBM XL
    re.compile(r"([a-z][a-z0-9_]*?)_mp_([a-z][a-z0-9_]*)_"),  # Intel
    re.compile(r"_QM([a-z0-9_]+)P([a-z0-9_]+)"),  # flang
)
_FORTRAN_PROCEDURE = re.compile(r"([a-z][a-z0-9_]*[a-z0-9])_(\.[\w.]+)?")
_FORTRAN_FILE = re.compile(r"\.(f|for|ftn|fpp|f77|f90|f95|f03|f08|f18)$", re.IGNORECASE)
_MAX_SYMBOL = 1 << 14


@lru_cache(maxsize=1 << 16)
def readable(symbol: str) -> str:
    if symbol.startswith(("_Z", "_R")) and len(symbol) < _MAX_SYMBOL:
        clone = _CLONE.fullmatch(symbol)
        if name := _demangled(clone[1] if clone else symbol):
            return f"{name} [clone {clone[2]}]" if clone else name
    for pattern in _FORTRAN_MODULE_PROCEDURES:
        if found := pattern.fullmatch(symbol):
            return f"{found[1]}::{found[2]}"
    return symbol


def may_be_fortran(symbol: str) -> bool:
    """Only the source file tells a Fortran `solve` from a C `solve_`."""
    return symbol.startswith("MAIN__") or _FORTRAN_PROCEDURE.fullmatch(symbol) is not None


def in_file(symbol: str, file: str) -> str:
    """The readable name of a symbol that was compiled from `file`."""
    name = readable(symbol)
    if name == symbol and _FORTRAN_FILE.search(file):
        if symbol == "MAIN__":
            return "MAIN (the main program)"
        if found := _FORTRAN_PROCEDURE.fullmatch(symbol):
            return found[1] + (found[2] or "")
    return name


def is_short_for(short: str, full: str) -> bool:
    """`burn`, `demo::burn` and `burn(int)` are all short for `demo::burn(int)`."""
    pattern = rf"([^(]*(::| ))?{re.escape(short)}($|[(. ]|<[^(]*>\()"
    return bool(short) and re.match(pattern, full.replace("(anonymous namespace)", "")) is not None


def _demangled(symbol: str) -> str | None:
    import pycxxfilt

    try:
        return pycxxfilt.demangle(symbol)
    except ValueError:
        return None
