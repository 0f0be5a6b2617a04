"""OpenCL C to unoptimised LLVM IR for spir64, by clang.

The IR is what `-O2` would be given, before any pass has run: it has every access of the source,
with type-based alias information and the bodies of `inline` functions.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from clscope.charsets import decode_bytewise
from clscope.compiler.frontend import constraints, macros
from clscope.compiler.frontend.features import CXX_LANGUAGES, EXTENSIONS, FEATURES
from clscope.compiler.frontend.options import BuildOptions
from clscope.errors import ClscopeError
from clscope.system import memfd
from clscope.system.processes import how_it_ended
from clscope.toolchain import cache, tools

TRIPLE = "spir64-unknown-unknown"
HEADER = Path(__file__).with_name("include") / "opencl-c.h"

_DEBUG_INFO = (
    "-debug-info-kind=standalone",
    "-dwarf-version=4",
    "-debugger-tuning=gdb",
    "-fdebug-compilation-dir=/",
)
_LISTING_FORMAT = ("-MT", "ir", "-MV", "-sys-header-deps")
_PREDEFINING = (b"<stdin>", b"<built-in>", os.fsencode(HEADER))
_FOR_HEADER = ("__cl_clang_variadic_functions",)
# Vendors' compilers are older clangs, which only warn of these.
_NOT_ERRORS = ("incompatible-pointer-types", "int-conversion", "implicit-int")
_POISON_OPERAND = re.compile(r" poison\b(?!>)")
_POISON_LANE = re.compile(r", i\d+ poison, i\d+ \d+(,|$)")
_BUILDS_IN_PARTS = re.compile(r"shufflevector|insertelement|insertvalue|#dbg_")
_KEEP_CASTS = "-fno-strict-float-cast-overflow"
_ABSENT_FEATURES = {
    "pipes": r"'pipe'|_pipe\w*'|reserve_id",
    "blocks and device-side enqueue": (
        r"blocks support|enqueue_(kernel|marker)|ndrange_(t|[123]D)|'queue_t'|clk_event_t"
        r"|get_default_queue|CLK_ENQUEUE"
    ),
}


class BuildError(ClscopeError):
    """The source does not compile or link. `log` has the diagnostics."""

    def __init__(self, log: str) -> None:
        first_error = next((line for line in log.splitlines() if "error: " in line), log.strip())
        super().__init__(f"the program does not build: {first_error}")
        self.log = log


@dataclass(frozen=True)
class Translation:
    ir: str
    log: str
    included: tuple[str, ...]
    """The files that clang read, each as a folder that it searched joined with a header's name."""


def language_arguments(options: BuildOptions) -> list[str]:
    """The `clang -cc1` arguments that define our OpenCL C, whatever the target and the output."""
    lenient = () if "-Werror" in options.flags else _NOT_ERRORS
    present = [name for name in EXTENSIONS + FEATURES if name not in options.dialect.absent]
    return [
        *(
            "-x",
            "clcpp" if options.language in CXX_LANGUAGES else "cl",
            f"-cl-std={options.language}",
        ),
        "-cl-ext=-all," + ",".join(f"+{name}" for name in (*present, *_FOR_HEADER)),
        "-fdeclare-opencl-builtins",
        "-cl-kernel-arg-info",
        "-fwrapv",
        "-no-enable-noundef-analysis",
        "-nostdsysteminc",
        "-nobuiltininc",
        *("-ferror-limit", "20", "-fmacro-backtrace-limit=6", "-fshow-overloads=best"),
        *(f"-Wno-error={warning}" for warning in lenient),
        *options.flags,
        *options.dialect.arguments(),
        *options.macros,
        *(f"-I{path}" for path in options.include_paths),
        *(word for name in (HEADER, *options.forced_includes) for word in ("-include", str(name))),
    ]


def translate(
    text: bytes,
    options: BuildOptions,
    directory: Path,
    headers: Mapping[str, bytes] = MappingProxyType({}),
    keep_macros: bool = False,
) -> Translation:
    """Compile with debug info. `#include "x"` looks in `headers`, `directory`, then `-I` paths.

    `keep_macros` adds the macros to the debug info, which takes a second run of clang.
    """
    if refusal := options.dialect.refusal(options.c_language):
        raise BuildError(refusal)
    with search_path(options, directory, headers) as (arguments, start, scratch):
        try:
            result = _translate(text, arguments, start, keep_macros)
        except BuildError as error:
            if not (options.dialect.has_assembly and constraints.REFUSAL in error.log):
                raise
            result = _translate_with_assembly(text, arguments, start, keep_macros)
    files = (path for path in result.included if not (scratch and path.startswith(f"{scratch}/")))
    return replace(result, included=tuple(files))


@contextmanager
def search_path(
    options: BuildOptions, directory: Path, headers: Mapping[str, bytes]
) -> Iterator[tuple[list[str], Path, Path | None]]:
    """clang's arguments, the folder to run it in, and the one with copies of `headers`, if any."""
    if not headers and os.access(directory, os.X_OK):
        yield [*language_arguments(options), f"-I{directory}"], directory, None
        return
    with tools.scratch_folder() as scratch:
        start = _write_headers(scratch, headers)
        search = [f"-I{start}", *_absolute_headers(scratch, headers), f"-I{directory}"]
        yield [*search, *language_arguments(options)], start, scratch


def translate_library(source: str) -> str:
    """The IR of builtins' source: OpenCL C 3.0 with every feature, no debug info, cached."""
    arguments = [*_ir_arguments(), *language_arguments(BuildOptions(language="CL3.0")), "-"]

    def build(folder: Path) -> None:
        result = tools.checked_clang(arguments, stdin=source.encode())
        (folder / "library.ll").write_bytes(result.stdout)

    key = cache.content_key(*arguments, HEADER.read_bytes(), source)
    return decode_bytewise((cache.entry(key, build) / "library.ll").read_bytes())


def _translate(text: bytes, arguments: list[str], start: Path, keep_macros: bool) -> Translation:
    # Without -fwrapv, clang marks signed arithmetic. The pass "normalize" makes it wrap again.
    arguments = [argument for argument in arguments if argument != "-fwrapv"]
    # The list of headers goes to memory, so that a run that is killed leaves no file behind.
    with open(memfd.create("headers"), "rb") as listing:
        dependencies = ["-dependency-file", f"/proc/self/fd/{listing.fileno()}", *_LISTING_FORMAT]
        result = tools.clang(
            [*_ir_arguments(), *_DEBUG_INFO, *dependencies, *arguments, "-"],
            stdin=text,
            cwd=start,
            pass_fds=[listing.fileno()],
        )
        paths = [os.path.join(start, name) for name in _dependencies(listing.read())]
    log = result.stderr.decode(errors="replace")
    if result.returncode != 0:
        raise BuildError(_failure_log(log, result.returncode))
    included = tuple(path for path in paths if path != str(HEADER))
    ir = decode_bytewise(result.stdout)
    if _KEEP_CASTS not in arguments and any(map(_has_folded_cast, ir.split("\n"))):
        return _translate(text, [*arguments, _KEEP_CASTS], start, keep_macros)
    if keep_macros:
        listed = tools.clang([*_ir_arguments("-E"), "-dD", *arguments, "-"], stdin=text, cwd=start)
        ir = macros.with_macros(ir, listed.stdout, _PREDEFINING)
    return Translation(ir, log, included)


def _translate_with_assembly(
    text: bytes, arguments: list[str], start: Path, keep_macros: bool
) -> Translation:
    listing = [*_ir_arguments("-Eonly"), "-dependency-file", "-", *_LISTING_FORMAT, *arguments, "-"]
    names = _dependencies(tools.clang(listing, stdin=text, cwd=start).stdout)
    with tools.scratch_folder() as scratch:
        for number, name in enumerate(names):
            written, copy = (start / name).read_bytes(), scratch / f"{number}.h"
            if (rewritten := constraints.with_known_classes(written)) != written:
                copy.write_bytes(rewritten)
                arguments = [*arguments, "-remap-file", f"{name};{copy}"]
        return _translate(constraints.with_known_classes(text), arguments, start, keep_macros)


def _has_folded_cast(line: str) -> bool:
    """Whether a line of IR may have what is left of a constant that does not fit the type it is
    cast to. clang folds that to poison, which neither the checks nor the results can follow."""
    if "poison" not in line or not line.startswith("  "):
        return False
    if _BUILDS_IN_PARTS.search(line):  # There, poison also stands for the parts that are to come.
        return "insertelement" in line and bool(_POISON_LANE.search(line))
    return bool(_POISON_OPERAND.search(line))


def _ir_arguments(action: str = "-emit-llvm") -> list[str]:
    unoptimised = ("-O2", "-disable-llvm-passes", "-disable-lifetime-markers")
    return ["-cc1", "-triple", TRIPLE, *unoptimised, action, "-o", "-"]


def _write_headers(scratch: Path, headers: Mapping[str, bytes]) -> Path:
    """Lay out embedded headers under a folder that is deep enough for names with ".." in them."""
    depth = max((name.split("/").count("..") for name in headers), default=0)
    folder = scratch.joinpath("headers", *["_"] * depth)
    folder.mkdir(parents=True)
    for name, text in headers.items():
        if not os.path.isabs(name):
            try:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(text)
            except OSError as error:
                message = f"error: `{name}` cannot be the name of a header: {error.strerror}\n"
                raise BuildError(message) from None
    return folder


def _absolute_headers(scratch: Path, headers: Mapping[str, bytes]) -> Iterator[str]:
    for number, (name, text) in enumerate(headers.items()):
        if os.path.isabs(name):
            copy = scratch / f"{number}.h"
            copy.write_bytes(text)
            yield from ("-remap-file", f"{name};{copy}")


def _dependencies(listing: bytes) -> list[str]:
    """Read a dependency file in NMake's format, which quotes awkward names and escapes nothing."""
    words = re.findall(r'"([^"]*)"|([^ \n]+)', os.fsdecode(listing))
    return [quoted or bare for quoted, bare in words[1:] if bare not in ("\\", "-")]


def _failure_log(log: str, status: int) -> str:
    if status < 0:
        return (
            f"{log}error: clang {how_it_ended(status)}: the source may nest too deeply, "
            "or need more memory than there is\n"
        )
    return log + "".join(
        f"note: {feature} are not supported by this device\n"
        for feature, pattern in _ABSENT_FEATURES.items()
        if re.search(f"error: .*(?:{pattern})", log)
    )
