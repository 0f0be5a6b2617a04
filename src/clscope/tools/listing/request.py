"""What `clscope compile` is asked for, and the target that answers it."""

import abc
import contextlib
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from clscope.charsets import decode_text
from clscope.compiler.build import BuildError, InvalidOptions, Program, build, to_binary
from clscope.compiler.frontend.options import with_language_of
from clscope.compiler.variant import KERNEL_CHECKS, Triple
from clscope.errors import ClscopeError
from clscope.files import is_spirv, read_source
from clscope.native.layout import Limit
from clscope.settings import Settings
from clscope.toolchain import tools
from clscope.tools.listing import cpu, foreign, ir_text, kernels, processors, spirv
from clscope.tools.listing.model import Listing, ListingPart
from clscope.tools.listing.places import Places
from clscope.tools.listing.printed import printed_part
from clscope.tools.listing.vendor import VendorProgram
from clscope.vendors import devices
from clscope.vendors.imitating import real_device

BINARY_OUTPUTS = ("spirv", "object", "binary")
_FOREIGN = ("spirv", *foreign.GPUS)
_PORTABLE = ("spirv", "binary", "opencl")
_USUAL_CHECKS = tuple(check for check in KERNEL_CHECKS if check in Settings().checks)
_DEFAULT_ITEMS = 1 << 20


@dataclass(frozen=True)
class ListingRequest:
    """The options of `clscope compile`."""

    file: Path
    emit: str = "asm"
    options: str = ""
    kernels: tuple[str, ...] = ()
    cpu: str = ""
    device: str = ""
    checks: tuple[str, ...] = ()
    local_size: Triple | None = None
    global_size: Triple | None = None
    debug_info: bool = True

    @property
    def path(self) -> Path:
        return Path(os.path.abspath(self.file))

    def sizes(self) -> tuple[Triple, Triple] | None:
        """The local and the global size. The latter is about a million unless it is given."""
        local, whole = self.local_size, self.global_size
        if local is None:
            if whole:
                raise ClscopeError("--global-size needs --local-size")
            return None
        if not self.device and math.prod(local) > Limit.GROUP_SIZE:
            raise ClscopeError(f"a work-group has at most {Limit.GROUP_SIZE:d} work-items")
        if whole is None:
            rank = 3 if local[2] > 1 else 2 if local[1] > 1 else 1
            side = round(_DEFAULT_ITEMS ** (1 / rank))
            x, y, z = (n * math.ceil(side / n) if d < rank else 1 for d, n in enumerate(local))
            whole = x, y, z
        if any(total % part for total, part in zip(whole, local, strict=True)):
            raise ClscopeError(
                "the local size does not divide the global size",
                "such a launch runs the general form: leave out both options",
            )
        return local, whole

    def validate(self) -> None:
        is_foreign, is_printed = self.emit in _FOREIGN, self.emit == "opencl"
        conflicts = (
            (self.device and is_foreign, f"--emit {self.emit} is not a runtime's own output"),
            (self.device and self.cpu, "a runtime picks its own processor, so --cpu cannot"),
            (self.device and self.checks and not is_printed, "a runtime's code has no --checks"),
            (self.device and self.emit == "llvm", "runtimes keep only their final IR: llvm-opt"),
            (is_foreign and self.checks, f"there are no --checks in {self.emit}"),
            (is_foreign and self.local_size, f"--local-size changes nothing in {self.emit}"),
            (is_foreign and self.kernels, f"{self.emit} holds all kernels, so -k cannot pick"),
            (self.emit in _PORTABLE and self.cpu, f"{self.emit} is for any --cpu"),
            (not self.device and not self.debug_info, "--no-debug-info is for --device"),
        )
        for is_given, message in conflicts:
            if is_given:
                raise ClscopeError(f"these options do not go together: {message}")
        self.sizes()


class ListingTarget(abc.ABC):
    """Makes the outputs for one kind of target: clscope's device, a GPU, or a vendor's runtime."""

    @cached_property
    def listing(self) -> Listing:
        return self._listing()

    def text(self) -> Listing:
        """For a textual output."""
        return self.listing

    @abc.abstractmethod
    def _listing(self) -> Listing: ...

    @abc.abstractmethod
    def file(self) -> tuple[bytes, tuple[str, ...]]:
        """For one of BINARY_OUTPUTS: its content, and what the user should know about it."""


@contextlib.contextmanager
def compiled(request: ListingRequest, show_log: Callable[[str], None]) -> Iterator[ListingTarget]:
    """Builds the file, and gives the target that the request asks for.

    Raises BuildError if the source has errors. Warnings go to `show_log`.
    """
    request.validate()
    source = _read(request.file)
    needs_source = request.emit in _FOREIGN or (request.device and request.emit != "opencl")
    if needs_source and is_spirv(source):
        hint = "leave out --device, and --emit ptx, amdgcn or spirv"
        raise ClscopeError(f"{request.file} is SPIR-V, and this listing needs a source", hint)
    settings, device, program = Settings(), None, None
    if request.device and request.emit == "opencl":
        settings = settings.on(real_device(request.device))
    elif request.device not in ("", "clscope"):
        device = devices.find(request.device)
    try:
        options = f"-Wall {request.options}"
        program = build(source, options, Path.cwd(), settings, path=request.path)
        show_log(program.log)
    except (BuildError, InvalidOptions):
        # A vendor's compiler has extensions of its own, so it may accept what ours does not.
        if device is None:
            raise
    if device:
        with tools.scratch_folder() as folder:
            built = VendorProgram(
                *(
                    device,
                    request.path,
                    source,
                    with_language_of(request.path, request.options),
                    folder,
                ),
                sizes=request.sizes(),
                debug_info=request.debug_info,
            )
            yield _Vendor(request, built, program, source)
    elif program and request.emit == "opencl":
        yield _Printed(request, program)
    elif program:
        target_class = _Foreign if request.emit in _FOREIGN else _OwnDevice
        yield target_class(request, program)


def _read(file: Path) -> bytes:
    data = read_source(file)
    if data.startswith((b"\x7fELF", b"poclbin")):
        raise ClscopeError(f"{file} is a binary, not OpenCL C", "`clscope where` reads binaries")
    return data


def _require_kernels(names: list[str], request: ListingRequest) -> list[str]:
    if not names:
        hint = "if they are inside #if, define what that needs with -D"
        raise ClscopeError(f"{request.file} compiles, but has no kernel", hint)
    return names


class _OwnDevice(ListingTarget):
    def __init__(self, request: ListingRequest, program: Program) -> None:
        self._request, self._program = request, program
        local, whole = request.sizes() or (None, None)
        checks = tuple(check for check in KERNEL_CHECKS if check in request.checks)
        self._form = cpu.Form(checks, local, whole, processors.cpu_arguments(request.cpu))
        self._names = kernels.pick(program.kernels, request.kernels)

    def _kernels(self) -> list[cpu.CpuKernel]:
        return [cpu.CpuKernel(self._program, name, self._form) for name in self._names]

    def text(self) -> Listing:
        request = self._request
        is_particular = request.checks or request.local_size or request.kernels or request.cpu
        return self.listing if request.emit != "llvm" or is_particular else self._front_end()

    def _listing(self) -> Listing:
        request, program = self._request, self._program
        notes = () if self._names else ("the file has no kernel",)
        target = f"clscope's device on {request.cpu if self._form.target else 'this machine'}"
        parts = [each.part(optimised_ir=request.emit != "llvm") for each in self._kernels()]
        return Listing(str(request.path), target, tuple(parts), program.sources, notes)

    def _front_end(self) -> Listing:
        program = self._program
        described = tuple(kernels.describe(program, name) for name in program.kernels)
        ir = ir_text.ir_code(program.ir(), Places(program.sources).frame)
        part = ListingPart(described, "as the front end makes it, before any pass", ir=ir)
        return Listing(str(self._request.path), "spir64", (part,), program.sources)

    def file(self) -> tuple[bytes, tuple[str, ...]]:
        if self._request.emit == "binary":
            return to_binary(self._program), ()
        _require_kernels(self._names, self._request)
        chosen = self._kernels()
        if len(chosen) == 1:
            return chosen[0].library, ()
        note = "the device has an object for each kernel: for its very addresses, pick one with -k"
        return cpu.link([each.relocatable() for each in chosen]), (note,)


class _Printed(_OwnDevice):
    def _listing(self) -> Listing:
        request, program = self._request, self._program
        form = self._form if request.checks else replace(self._form, checks=_USUAL_CHECKS)
        parts = tuple(printed_part(program, name, form) for name in self._names)
        notes = ("each kernel is a program of its own: pick one with -k",) * (len(parts) > 1)
        return Listing(str(request.path), "`check --device`", parts, program.sources, notes)


class _Foreign(ListingTarget):
    def __init__(self, request: ListingRequest, program: Program) -> None:
        self._request, self._program = request, program

    def _listing(self) -> Listing:
        request, program = self._request, self._program
        gpu = foreign.GpuProgram(program, request.path, request.emit, request.cpu)
        described = tuple(kernels.describe(program, name) for name in program.kernels)
        form = "by LLVM, not by the vendor's driver; the global offset is taken to be zero"
        part = ListingPart(described, form, gpu.assembly(), gpu.ir())
        notes = _unresolved(gpu.unresolved())
        return Listing(str(request.path), gpu.title, (part,), program.sources, notes)

    def file(self) -> tuple[bytes, tuple[str, ...]]:
        module = foreign.spirv_module(self._program, self._request.path)
        imports = foreign.plain_names(spirv.imports(module))
        return module, (*_unresolved(imports), *spirv.validation_errors(module))


def _unresolved(names: list[str]) -> tuple[str, ...]:
    note = f"these builtins are left unresolved, as calls to a vendor's library: {', '.join(names)}"
    return (note,) if names else ()


class _Vendor(ListingTarget):
    def __init__(
        self, request: ListingRequest, built: VendorProgram, program: Program | None, source: bytes
    ) -> None:
        self._request, self._built, self._program = request, built, program
        self._names = kernels.pick(built.build.memory, request.kernels)
        self._sources = {str(request.path): decode_text(source)}

    def _listing(self) -> Listing:
        parts = tuple(self._built.part(name, self._program) for name in self._names)
        texts = self._sources | (self._program.sources if self._program else {})
        notes = [*self._built.notes]
        if self._program is None:
            notes.append("clscope's own compiler refuses this build, so arguments are not listed")
        if self._request.emit == "llvm-opt" and any(part.ir is None for part in parts):
            raise ClscopeError(f"{self._request.device} gives no IR that clscope can read")
        return Listing(str(self._request.path), self._built.title, parts, texts, tuple(notes))

    def file(self) -> tuple[bytes, tuple[str, ...]]:
        if self._request.emit == "binary":
            return self._built.build.binary, ()
        names = _require_kernels(self._names, self._request)
        objects = {self._built.code_of(name).elf.contents() for name in names}
        if len(objects) > 1:
            hint = f"pick one with -k: {', '.join(names)}"
            raise ClscopeError("this runtime makes an object for each kernel", hint)
        return objects.pop(), ()
