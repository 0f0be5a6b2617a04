"""Readable names for the symbols of C++, Rust and Fortran."""

import re
from functools import lru_cache

from clscope.symbols import USER_PREFIX

_CLONE = re.compile(r"(_Z[^.]+)((?:\.[\w$]+)+)")
_FORTRAN_MODULE_PROCEDURES = (
    re.compile(r"__([a-z]\w*?)_N?MOD_([\w.]+)"),  # gfortran, IBM XL
    re.compile(r"([a-z][a-z0-9_]*?)_mp_([a-z][a-z0-9_]*)_"),  # Intel
    re.compile(r"_QM([a-z0-9_]+)P([a-z0-9_]+)"),  # flang
)
_FORTRAN_PROCEDURE = re.compile(r"([a-z][a-z0-9_]*[a-z0-9])_(\.[\w.]+)?")
_FORTRAN_FILE = re.compile(r"\.(f|for|ftn|fpp|f77|f90|f95|f03|f08|f18)$", re.IGNORECASE)
_PIECE = re.compile(
    r"operator(?:<=>|<<=?(?!\w)|>>=?|[<>]=?|->\*?|\(\))|\(anonymous namespace\)|\(\)|\w+|.", re.S
)
_RETURN_TYPE = re.compile(r"^(?:(?!operator)[^(])* (?=[^ (]+\()")
_MAX_SYMBOL_LENGTH = 1 << 14
_MAX_BRIEF_LENGTH = 72


@lru_cache(maxsize=1 << 16)
def readable(symbol: str) -> str:
    symbol = symbol.removeprefix(USER_PREFIX)
    if symbol.startswith(("_Z", "_R")) and len(symbol) < _MAX_SYMBOL_LENGTH:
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


@lru_cache(maxsize=1 << 16)
def brief(name: str) -> str:
    """Shortens a C++ name until it fits, by dropping in turn its template arguments, its return
    type and its parameters.
    """
    if len(name) > _MAX_BRIEF_LENGTH:
        name = _elided(name.replace("std::__cxx11::", "std::"), "<", ">")
    if len(name) > _MAX_BRIEF_LENGTH:
        name = _RETURN_TYPE.sub("", name, count=1)
    return _elided(name, "(", ")") if len(name) > _MAX_BRIEF_LENGTH else name


def _elided(name: str, opening: str, closing: str) -> str:
    """`name` with `...` for what is inside each outermost pair of the given brackets."""
    kept, depth = [], 0
    for piece in _PIECE.findall(name):
        if piece == closing and depth:
            depth -= 1
        if not depth:
            kept.append(piece + "..." if piece == opening else piece)
        if piece == opening:
            depth += 1
    return name if depth else "".join(kept)


def is_short_for(short: str, full: str) -> bool:
    """`burn`, `demo::burn` and `burn(int)` are all short for `demo::burn(int)`."""
    if not short or short.partition("<")[0].partition("(")[0].rpartition(" ")[2] not in full:
        return False
    pattern = re.compile(rf"([^(]*(::| ))?{re.escape(short)}($|[(. ]|<[^(]*>\()")
    forms = (full, _elided(full, "<", ">"), brief(full))
    return any(pattern.match(form.replace("(anonymous namespace)", "")) for form in forms)


def _demangled(symbol: str) -> str | None:
    import pycxxfilt

    try:
        return pycxxfilt.demangle(symbol)
    except ValueError:
        return None
