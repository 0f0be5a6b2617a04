"""The code that an installed runtime makes of a source file."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from clscope.binary import containers
from clscope.binary.elf import BadBinary
from clscope.binary.functions import FunctionSymbol
from clscope.binary.symbolize import SourceFrame
from clscope.charsets import decode_bytewise
from clscope.compiler.frontend.options import quoted
from clscope.compiler.program import Program
from clscope.compiler.sources import files
from clscope.compiler.variant import Triple
from clscope.errors import ClscopeError
from clscope.system.machine import TARGET_TRIPLE
from clscope.toolchain import tools
from clscope.tools.listing import gpu_text, ir_text, kernels, machine, remarks
from clscope.tools.listing.model import Code, ListedKernel, ListingPart, Remark
from clscope.tools.listing.places import Places
from clscope.vendors import machine_code, pocl
from clscope.vendors.building import VendorBuild, build_on
from clscope.vendors.devices import InstalledDevice
from clscope.vendors.machine_code import VendorCode

_INTEL_REMARK = r'Kernel "{}" was (?:not vectorized|successfully vectorized \((\d+)\))'


class VendorProgram:
    """A source file, as one vendor's runtime builds it.

    `folder` is a scratch folder, which must exist for as long as this object is used.
    """

    def __init__(
        self,
        device: InstalledDevice,
        path: Path,
        source: bytes,
        options: str,
        folder: Path,
        *,
        sizes: tuple[Triple, Triple] | None,
        debug_info: bool,
    ) -> None:
        self._device, self._path, self._folder = device, path, folder
        self._source = files.locate(source, (), str(path)).text
        self._is_pocl = device.family == pocl.FAMILY and device.kind == "cpu"
        self._form = pocl.form_for(*sizes) if sizes else pocl.GENERAL_FORM
        self.title = f"{device.model}, by {device.platform} {device.driver}"
        self.notes: dict[str, None] = {}
        if sizes and not self._is_pocl:
            self.notes["this runtime has one form for all sizes, so --local-size is ignored"] = None
        self._options = f"{options} -I {quoted(os.path.relpath(path.parent))} -I ."
        option = machine_code.debug_option(device) if debug_info else ""
        self.build = self._build("build", f"{option} {self._options}".strip())
        if debug_info and device.family == "intel":
            self.notes[
                "with line tables, this runtime adds a little code that stores the work-item's "
                "ids; --no-debug-info lists exactly what a plain build runs, without lines"
            ] = None

    def _build(self, name: str, options: str) -> VendorBuild:
        folder = self._folder / name
        folder.mkdir()
        variables = pocl.variables(folder / "cache")
        if self._form != pocl.GENERAL_FORM:
            variables["POCL_BINARY_SPECIALIZE_WG"] = self._form
        return build_on(self._device, self._source, options, folder, variables)

    @cached_property
    def _shared_code(self) -> VendorCode:
        try:
            return VendorCode(
                containers.unpack(self.build.binary, "its binary")[0], (), [Path.cwd()]
            )
        except BadBinary as error:
            hint = "save it with --emit binary, for the vendor's own tools"
            raise ClscopeError(
                f"cannot list the code of {self._device.name}: {error}", hint
            ) from None

    def code_of(self, kernel: str) -> VendorCode:
        if not self._is_pocl:
            return self._shared_code
        for library in self._folder.glob(f"build/cache/*/*/{kernel}/{self._form}/*.so"):
            return pocl.PoclCode(library, self._device.runtime.library, (), [Path.cwd()])
        raise ClscopeError(f"PoCL left no code for {kernel} in the form {self._form}")

    def part(self, name: str, program: Program | None) -> ListingPart:
        local, private = self.build.memory[name]
        if self._device.family == "nvidia" and local == 1:  # Its driver counts a byte for itself.
            local = 0
        kernel = ListedKernel(name, None, local, private, None)
        if program and name in program.kernels:
            kernel = replace(kernels.describe(program, name), local_bytes=local)
        if self.build.binary.lstrip().startswith(b"//"):
            text = decode_bytewise(self.build.binary.rstrip(b"\0"))
            return ListingPart((kernel,), "as PTX", gpu_text.code(text, "ptx", (), Places({})))
        code = self.code_of(name)
        assembly = machine.disassembled(code.symbols, self._functions(code, name), code.stack_at)
        ir = self._ir(code)
        self.notes.update(dict.fromkeys(code.notes))
        kernel = replace(kernel, remarks=tuple(self._remarks(name, assembly)))
        return ListingPart((kernel,), self._form_text(), assembly, ir)

    def _form_text(self) -> str:
        if not self._is_pocl:
            return "the one that all launches run"
        if self._form == pocl.GENERAL_FORM:
            return "general; PoCL compiles another for each launch's sizes: give --local-size"
        return f"{self._form}, as PoCL compiles it for a launch of these sizes"

    def _functions(self, code: VendorCode, kernel: str) -> Sequence[FunctionSymbol]:
        """The kernel, and the functions that are no other kernel."""
        if isinstance(code, pocl.PoclCode):
            return sorted(code.own_functions, key=lambda each: each != code.entry)
        others = {*self.build.memory} - {kernel}
        own = [
            f
            for f in code.symbols.functions.functions
            if machine_code.plain_name(f.symbol) not in others
        ]
        return sorted(own, key=lambda each: each.symbol != kernel)

    def _ir(self, code: VendorCode) -> Code | None:
        """Intel's binaries hold IR too, but in a dialect that LLVM does not read."""
        if not isinstance(code, pocl.PoclCode) or not code.final_ir.exists():
            return None
        printing = ("-x", "ir", "-disable-llvm-passes", "-emit-llvm", "-o", "-", code.final_ir)
        done = tools.clang(["-cc1", "-triple", TARGET_TRIPLE, *printing])
        if done.returncode:
            return None
        return ir_text.ir_code(
            decode_bytewise(done.stdout), lambda *at: code.frame(SourceFrame(*at))
        )

    def _remarks(self, kernel: str, assembly: Code) -> Iterator[Remark]:
        if said := re.search(_INTEL_REMARK.format(re.escape(kernel)), self.build.log):
            outcome = f"vectorised, {said[1]} at a time" if said[1] else "not vectorised"
            yield Remark(remarks.WORK_ITEMS, f"{outcome}, says the build log", bool(said[1]))
        instructions = [row.text for row in assembly.rows if row.is_instruction]
        for register, bits in (("%zmm", 512), ("%ymm", 256)):
            if count := sum(register in text for text in instructions):
                share = f"{count} of {len(instructions)} use {bits}-bit registers"
                yield Remark("instructions", share, True)
                return
        yield Remark("instructions", "none uses a register of more than 128 bits", False)
