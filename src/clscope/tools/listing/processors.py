"""The processors that `--cpu` names."""

import re
from functools import cache

from clscope.errors import ClscopeError
from clscope.spelling import closest
from clscope.system.machine import TARGET_TRIPLE
from clscope.toolchain import tools

_AARCH64 = "aarch64-unknown-linux-gnu"
_NICKNAMES = {
    "sse2": "x86-64",
    "sse4.2": "x86-64-v2",
    "sse4": "x86-64-v2",
    "sse42": "x86-64-v2",
    "avx": "sandybridge",
    "avx2": "x86-64-v3",
    "avx512": "x86-64-v4",
    "avx-512": "x86-64-v4",
    "aarch64": "generic",
    "arm64": "generic",
    "neon": "generic",
}


@cache
def _known(triple: str) -> list[str]:
    done = tools.clang(["-target", triple, "--print-supported-cpus"])
    return re.findall(r"^\t(\S+)$", (done.stdout + done.stderr).decode(), re.MULTILINE)


def cpu_arguments(name: str) -> tuple[str, ...]:
    """For clang's driver. Empty for this machine."""
    if name.lower() in ("", "native", "host"):
        return ()
    cpu = _NICKNAMES.get(name.lower(), name.lower())
    if cpu in _known(_AARCH64):
        return ("-target", _AARCH64, f"-mcpu={cpu}")
    x86 = ("-target", TARGET_TRIPLE, f"-march={cpu}")
    if cpu in _known(TARGET_TRIPLE) and not tools.clang([*x86, "-E", "-xc", "-"]).returncode:
        return x86
    if re.match(r"sm_|gfx", cpu):
        emit = "ptx" if cpu.startswith("sm_") else "amdgcn"
        raise ClscopeError(f"{name} is a GPU", f"add --emit {emit}")
    examples = "sse4.2, avx2, avx512, or a core such as znver4, neoverse-v2 or apple-m1"
    raise _unknown(name, [*_NICKNAMES, *_known(TARGET_TRIPLE), *_known(_AARCH64)], examples)


@cache
def vector_bits(arguments: tuple[str, ...]) -> int:
    """`Variant.vector_bits`, for what `cpu_arguments` returned."""
    if not arguments:
        return 0
    macros = tools.checked_clang([*arguments, "-dM", "-E", "-xc", "-"]).stdout
    return 512 if b"__AVX512BW__" in macros else 256 if b"__AVX2__" in macros else 128


def require_gpu(name: str, triple: str, example: str) -> str:
    if name.lower() not in _known(triple):
        raise _unknown(name, _known(triple), f"a GPU such as {example}")
    return name.lower()


def _unknown(name: str, known: list[str], examples: str) -> ClscopeError:
    close = closest(name, [each for each in known if each != name])
    hint = f"did you mean {close}?" if close else f"--cpu takes {examples}"
    return ClscopeError(f"{name!r} is not a processor for this output", hint)
