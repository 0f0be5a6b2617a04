"""The code of clscope's own device, for this machine or another processor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from clscope.binary.elf import Elf
from clscope.binary.symbolize import Symbolizer
from clscope.charsets import decode_bytewise
from clscope.compiler import backend
from clscope.compiler.program import Program
from clscope.compiler.targets.cpu import codegen
from clscope.compiler.variant import LaunchShape, Triple, Variant
from clscope.results.findings import Stack
from clscope.toolchain import tools
from clscope.tools.listing import ir_text, machine, processors, remarks
from clscope.tools.listing.model import Code, ListedKernel, Listing, ListingPart
from clscope.tools.listing.places import Places

_AMPLE_BYTES = 1 << 40
"""The size that is assumed for each buffer of a specialised form, as there is no real launch."""


@dataclass(frozen=True)
class Form:
    """Which of a kernel's compiled forms to list."""

    checks: tuple[str, ...] = ()
    local_size: Triple | None = None
    """If this and `global_size` are given, the form is that for a large launch of these sizes."""
    global_size: Triple | None = None
    target: tuple[str, ...] = ()
    """From `processors.cpu_arguments`."""

    def shape(self, program: Program, kernel: str) -> LaunchShape | None:
        if not (self.local_size and self.global_size):
            return None
        parameters = program.kernels[kernel].parameters
        room = tuple(_AMPLE_BYTES if each.kind in ("buffer", "local") else 0 for each in parameters)
        unknown = (None,) * len(parameters)
        return LaunchShape(self.global_size, self.local_size, (0, 0, 0), room, room, unknown)

    def describe(self) -> str:
        checks = f"checked for {', '.join(self.checks)}" if self.checks else "without checks"
        if self.local_size is None or self.global_size is None:
            return f"general, as small launches run it; {checks}"
        sizes = f"global {_sizes(self.global_size)}, local {_sizes(self.local_size)}"
        return f"specialised, as a large launch <{sizes}> on ample buffers runs it; {checks}"


def _sizes(sizes: Triple) -> str:
    count = max((index + 1 for index, size in enumerate(sizes) if size > 1), default=1)
    return "x".join(map(str, sizes[:count]))


class CpuKernel:
    """One form of a kernel at each stage of compiling. A stage is made when first asked for."""

    def __init__(self, program: Program, name: str, form: Form) -> None:
        self._program, self._name, self._form = program, name, form
        self._places = Places(program.sources)
        bits = processors.vector_bits(form.target)
        self._variant = Variant(checks=form.checks, local_size=form.local_size, vector_bits=bits)
        self._shape = form.shape(program, name)

    @cached_property
    def _build(self) -> backend.KernelBuild:
        return backend.KernelBuild(self._program, self._name, self._variant, self._shape)

    def _clang(self, ir: str, *arguments: str) -> tuple[bytes, str]:
        common = codegen.clang_arguments(True, self._form.target)
        done = tools.checked_clang([*common, *arguments, "-o", "-"], stdin=ir.encode())
        return done.stdout, done.stderr.decode(errors="surrogateescape")

    @cached_property
    def _optimised(self) -> tuple[bytes, str]:
        marked = remarks.with_marked_loops(self._build.ir)
        return self._clang(marked, "-S", "-emit-llvm", "-fno-discard-value-names", *remarks.OPTIONS)

    def relocatable(self) -> bytes:
        return self._clang(self._build.ir, "-c")[0]

    @cached_property
    def library(self) -> bytes:
        """For this machine, the very file that the device loads."""
        if self._form.target:
            return link([self.relocatable()])
        arguments = self._program, self._name, self._variant
        if self._shape:
            return (
                backend.Proved(*arguments, self._shape).compile(self._variant).library.read_bytes()
            )
        return backend.compile_kernel(*arguments).library.read_bytes()

    def assembly(self) -> Code:
        return assembly_of(Elf.from_bytes(self.library, self._name), self._program, self._name)

    def ir(self, *, optimised: bool) -> Code:
        text = decode_bytewise(self._optimised[0]) if optimised else self._build.ir
        return ir_text.ir_code(ir_text.without_prefixes(text), self._places.frame)

    def kernel(self) -> ListedKernel:
        signature, manifest = self._program.kernels[self._name], self._build.manifest
        loops = ir_text.DebugNodes(self._program.ir(), self._places.frame).loops()
        said = remarks.read(self._optimised[1], loops, self._places, manifest)
        memory = signature.local_bytes, signature.private_bytes
        return ListedKernel(self._name, signature, *memory, manifest.barriers, said)

    def part(self, *, optimised_ir: bool = True) -> ListingPart:
        ir = self.ir(optimised=optimised_ir)
        return ListingPart((self.kernel(),), self._form.describe(), self.assembly(), ir)


def assembly_of(library: Elf, program: Program, kernel: str) -> Code:
    """Disassembles a library that the back end has made of this program, the kernel first."""
    symbols, places = Symbolizer(library), Places(program.sources)

    def stack_at(address: int) -> Stack:
        frames = symbols.frames_at(address)
        return tuple(places.frame(*frame) for frame in frames if frame.file)

    functions = sorted(symbols.functions.functions, key=lambda f: symbols.name_of(f) != kernel)
    return machine.disassembled(symbols, functions, stack_at)


def link(objects: Sequence[bytes]) -> bytes:
    """Links objects, for any processor, into one shared library.

    Each kernel defines its table of exports under the same name, so duplicates must be allowed.
    """
    with tools.scratch_folder() as folder:
        paths = [folder / f"{number}.o" for number in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        options = ("-shared", "-Bsymbolic", "--allow-multiple-definition")
        return tools.checked_lld([*options, "-o", "-", *paths]).stdout


def kernel_listing(program: Program, kernel: str, form: Form | None = None) -> Listing:
    """A kernel's source with the assembly that the device runs."""
    part = CpuKernel(program, kernel, form or Form()).part()
    return Listing(program.kernels[kernel].file, "clscope's device", (part,), program.sources)
