"""Code for targets that clscope does not run: SPIR-V, PTX and AMD's GCN."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clscope.charsets import decode_bytewise
from clscope.compiler import builtins
from clscope.compiler.builtins import mangling
from clscope.compiler.frontend import clang
from clscope.compiler.frontend.options import BuildOptions
from clscope.compiler.program import Program
from clscope.compiler.sources import files
from clscope.errors import ClscopeError
from clscope.symbols import BODY_PREFIX
from clscope.toolchain import tools
from clscope.tools.listing import gpu_text, ir_text, processors, spirv
from clscope.tools.listing.model import Code
from clscope.tools.listing.places import Places

_WORK_ITEM_FUNCTIONS = Path(__file__).with_name("gpu_work_items.cl")
_LINES = ("-debug-info-kind=line-tables-only", "-dwarf-version=4", "-fdebug-compilation-dir=/")
_DECLARED = re.compile(r"^declare .*?@([\w$.]+)\(", re.MULTILINE)
_HELPER = re.compile(
    rb"^define (?:available_externally |dso_local |protected |hidden )*+"
    rb"(?!internal|private|linkonce|weak|ptx_kernel|amdgpu_kernel)",
    re.MULTILINE,
)
_CALL_OF_BODY = re.compile(rf"^( +call .*@{BODY_PREFIX}.*\))( #\d+)".encode(), re.MULTILINE)
# LLVM's SPIR-V back end knows these operations, but not by these names.
_COUNTERS = ("-Datomic_inc(p)=atomic_add(p,1)", "-Datomic_dec(p)=atomic_sub(p,1)")
# These are an instruction or two anywhere. The rest are what a vendor's library makes of them.
_SIMPLE_BUILTIN = re.compile(
    r"f?(abs|min|max)|clamp|fma|mad|(mad|mul)24|mul_hi|sqrt|floor|ceil|trunc|rint|copysign|dot|mix"
    r"|is(not)?equal|is(greater|less)(equal)?|native_(sqrt|divide|recip)"
    r"|(bit)?select|any|all|is(nan|inf|finite)|rotate|popcount|clz|convert_[a-z]+\d*(_sat)?"
)


@dataclass(frozen=True)
class Gpu:
    triple: str
    default: str
    title: str


GPUS = {
    "ptx": Gpu("nvptx64-nvidia-nvcl", "sm_70", "PTX"),
    "amdgcn": Gpu("amdgcn-amd-amdhsa", "gfx90a", "AMD GCN"),
}


class _Source:
    def __init__(self, program: Program, path: Path) -> None:
        self._text = files.locate(program.source, (), str(path)).text
        search = (f"-I{path.parent}", f"-I{Path.cwd()}")
        self._language = [*search, *clang.language_arguments(program.options), "-w"]
        self.level = "-O2" if program.options.optimise else "-O0"

    def compile(self, title: str, *arguments: str) -> bytes:
        return _compile(title, [*arguments, *self._language], self._text)


def _compile(title: str, arguments: Sequence[str], text: bytes) -> bytes:
    done = tools.clang(["-cc1", *arguments, "-o", "-", "-"], stdin=text)
    if done.returncode:
        log = done.stderr.decode(errors="replace")
        errors = re.findall(r"^.*(?:error|ERROR): .*", log, re.MULTILINE)
        reason = errors[0][:400] if errors else "it crashed"
        raise ClscopeError(f"LLVM cannot compile this file to {title}: {reason}")
    return done.stdout


def spirv_module(program: Program, path: Path) -> bytes:
    """Always optimised: without that, LLVM indexes structs in a way that SPIR-V forbids."""
    target = ("-triple", "spirv64-unknown-unknown", "-emit-obj", "-O2")
    extension = ("-mllvm", f"-spirv-ext=+{spirv.PRINTF_EXTENSION}")
    return spirv.repaired(_Source(program, path).compile("SPIR-V", *target, *extension, *_COUNTERS))


def _plain_name(symbol: str) -> str:
    if overload := mangling.demangle(symbol):
        return overload.name
    length = re.match(r"_Z(\d+)", symbol)
    return symbol[length.end() :][: int(length[1])] if length else symbol


def plain_names(symbols: Iterable[str]) -> list[str]:
    return sorted({_plain_name(symbol) for symbol in symbols if not symbol.startswith("llvm.")})


class GpuProgram:
    def __init__(self, program: Program, path: Path, language: str, processor: str) -> None:
        gpu = GPUS[language]
        processor = processors.require_gpu(processor or gpu.default, gpu.triple, gpu.default)
        self.title = f"{gpu.title} for {processor}"
        self._language = language
        self._target = ("-triple", gpu.triple, "-target-cpu", processor)
        self._source = _Source(program, path)
        self._places = Places(program.sources)

    @cached_property
    def _library(self) -> bytes:
        """Bitcode for the work-item functions, and for the simple builtins that are called."""
        plain = decode_bytewise(self._source.compile(self.title, *self._target, "-emit-llvm"))
        simple = [
            symbol
            for symbol in _DECLARED.findall(plain)
            if _SIMPLE_BUILTIN.fullmatch(_plain_name(symbol)) and builtins.provides(symbol)
        ]
        text = _WORK_ITEM_FUNCTIONS.read_text() + builtins.source_for(simple)
        language = clang.language_arguments(BuildOptions(language="CL3.0"))
        arguments = ["-cc1", *self._target, "-O2", "-emit-llvm-bc", *language, "-o", "-", "-"]
        return tools.checked_clang(arguments, stdin=text.encode()).stdout

    @cached_property
    def _unoptimised(self) -> bytes:
        """The linked IR, in which only kernels are external, and each is to inline its body."""
        with tools.scratch_folder() as folder:
            (folder / "library.bc").write_bytes(self._library)
            linking = ("-mlink-builtin-bitcode", str(folder / "library.bc"))
            output = (self._source.level, "-disable-llvm-passes", "-emit-llvm")
            ir = self._source.compile(self.title, *self._target, *_LINES, *linking, *output)
        ir = _HELPER.sub(rb"define internal ", ir)
        return _CALL_OF_BODY.sub(rb"\1 alwaysinline\2", ir)

    def _optimised(self, output: str) -> str:
        arguments = [*self._target, self._source.level, output, "-x", "ir"]
        return decode_bytewise(_compile(self.title, arguments, self._unoptimised))

    @cached_property
    def _ir(self) -> str:
        return self._optimised("-emit-llvm")

    def ir(self) -> Code:
        return ir_text.ir_code(self._ir, self._places.frame)

    def assembly(self) -> Code:
        stacks = ir_text.DebugNodes(self._ir, self._places.frame).locations()
        return gpu_text.code(self._optimised("-S"), self._language, stacks, self._places)

    def unresolved(self) -> list[str]:
        return plain_names(_DECLARED.findall(self._ir))
