"""Code for targets that clscope does not run: SPIR-V, PTX and AMD's GCN."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clscope.compiler import builtins, frontend, sources
from clscope.compiler.builtins import mangling
from clscope.compiler.options import BuildOptions
from clscope.compiler.program import Program
from clscope.errors import ClscopeError
from clscope.listing import gpu_text, ir_text, processors
from clscope.listing.model import Code
from clscope.listing.places import Places
from clscope.toolchain import tools

_WORK_ITEM_FUNCTIONS = Path(__file__).with_name("gpu_work_items.cl")
_LINES = ("-debug-info-kind=line-tables-only", "-dwarf-version=4", "-fdebug-compilation-dir=/")
_DECLARED = re.compile(r"^declare .*?@([\w$.]+)\(", re.MULTILINE)
# These are an instruction or two anywhere. The rest are what a vendor's library makes of them.
_SIMPLE_BUILTIN = re.compile(
    r"f?(abs|min|max)|clamp|fma|mad|(mad|mul)24|mul_hi|sqrt|floor|ceil|trunc|rint|copysign|dot|mix"
    r"|(bit)?select|any|all|is(nan|inf|finite)|rotate|popcount|clz|convert_[a-z]+\d*(_sat)?"
)
_OP_DECORATE, _LINKAGE_ATTRIBUTES, _IMPORT, _HEADER_WORDS = 71, 41, 1, 5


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
        self._text = sources.locate(program.source, (), str(path)).text
        search = (f"-I{path.parent}", f"-I{Path.cwd()}")
        self._language = [*search, *frontend.language_arguments(program.options), "-w"]
        self.level = "-O2" if program.options.optimise else "-O0"

    def compile(self, title: str, *arguments: str) -> bytes:
        done = tools.clang(["-cc1", *arguments, *self._language, "-o", "-", "-"], stdin=self._text)
        if done.returncode:
            log = done.stderr.decode(errors="replace")
            errors = re.findall(r"^.*(?:error|ERROR): .*", log, re.MULTILINE)
            reason = errors[0][:400] if errors else "it crashed"
            raise ClscopeError(f"LLVM cannot compile this file to {title}: {reason}")
        return done.stdout


def spirv(program: Program, path: Path) -> tuple[bytes, list[str]]:
    """The module, and the functions that it imports."""
    target = ("-triple", "spirv64-unknown-unknown", "-emit-obj", "-O0", "-disable-O0-optnone")
    module = _Source(program, path).compile("SPIR-V", *target)
    return module, _readable(name for name in _imports(module) if not name.startswith("__spirv_"))


def _imports(module: bytes) -> Iterator[str]:
    words = struct.unpack(f"<{len(module) // 4}I", module)
    position = _HEADER_WORDS
    while position < len(words):
        length, operation = divmod(words[position], 1 << 16)
        end = position + max(length, 1)
        if operation == _OP_DECORATE and words[position + 2] == _LINKAGE_ATTRIBUTES:
            name = module[4 * (position + 3) : 4 * end].partition(b"\0")[0]
            yield from [name.decode(errors="replace")] * (words[end - 1] == _IMPORT)
        position = end


def _plain_name(symbol: str) -> str:
    if overload := mangling.demangle(symbol):
        return overload.name
    length = re.match(r"_Z(\d+)", symbol)
    return symbol[length.end() :][: int(length[1])] if length else symbol


def _readable(symbols: Iterable[str]) -> list[str]:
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
        plain = self._source.compile(self.title, *self._target, "-emit-llvm").decode("latin-1")
        simple = [
            symbol
            for symbol in _DECLARED.findall(plain)
            if _SIMPLE_BUILTIN.fullmatch(_plain_name(symbol)) and builtins.provides(symbol)
        ]
        text = _WORK_ITEM_FUNCTIONS.read_text() + builtins.source_for(simple)
        language = frontend.language_arguments(BuildOptions(language="CL3.0"))
        arguments = ["-cc1", *self._target, "-O2", "-emit-llvm-bc", *language, "-o", "-", "-"]
        return tools.checked_clang(arguments, stdin=text.encode()).stdout

    def _compile(self, output: str) -> str:
        with tools.scratch_folder() as folder:
            (folder / "library.bc").write_bytes(self._library)
            linking = ("-mlink-builtin-bitcode", str(folder / "library.bc"))
            arguments = (*self._target, self._source.level, *_LINES, *linking, output)
            return self._source.compile(self.title, *arguments).decode("latin-1")

    @cached_property
    def _ir(self) -> str:
        return self._compile("-emit-llvm")

    def ir(self) -> Code:
        return ir_text.ir_code(self._ir, self._places.frame)

    def assembly(self) -> Code:
        stacks = ir_text.DebugNodes(self._ir, self._places.frame).locations()
        return gpu_text.code(self._compile("-S"), self._language, stacks, self._places)

    def unresolved(self) -> list[str]:
        return _readable(_DECLARED.findall(self._ir))
