"""A listing, ready for any view."""

from collections.abc import Mapping
from dataclasses import dataclass

from clscope.compiler.signature import KernelSignature
from clscope.results.findings import Frame, Stack


@dataclass(frozen=True, slots=True)
class Row:
    """A line of code: an instruction, or else a label, a directive or a blank."""

    text: str
    stack: Stack = ()
    """Where it came from, innermost first: each later frame is a call that was inlined."""
    is_instruction: bool = False
    address: int | None = None
    """In the object, for a row that was disassembled."""
    data: bytes = b""
    note: str = ""


@dataclass(frozen=True)
class Code:
    language: str
    """"x86", "arm", "llvm", "ptx", "amdgcn" or "opencl"."""
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Remark:
    """What the vectoriser made of one loop."""

    subject: str
    outcome: str
    is_vectorised: bool
    place: Frame | None = None


@dataclass(frozen=True)
class ListedKernel:
    name: str
    signature: KernelSignature | None
    """None if only the vendor's compiler understands the source."""
    local_bytes: int
    private_bytes: int
    barriers: int | None
    remarks: tuple[Remark, ...] = ()


@dataclass(frozen=True)
class ListingPart:
    """What was compiled together: one kernel, or for some targets all of them."""

    kernels: tuple[ListedKernel, ...]
    form: str
    """Which of the kernel's forms this is, as a sentence."""
    assembly: Code | None = None
    ir: Code | None = None
    title: str = ""
    """What to call it, if not by its kernels' names."""
    load_bias: int | None = None
    """For the code of a process: what to add to the rows' addresses to get those that it ran at."""
    marked: int | None = None
    """The address of an instruction to open at, such as the one that crashed."""

    @property
    def name(self) -> str:
        return self.title or ", ".join(kernel.name for kernel in self.kernels)


@dataclass(frozen=True)
class Listing:
    file: str
    target: str
    parts: tuple[ListingPart, ...]
    sources: Mapping[str, str]
    notes: tuple[str, ...] = ()
