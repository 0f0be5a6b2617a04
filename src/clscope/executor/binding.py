"""Compiled code, and a launch's buffers as its objects: what is the same on every device."""

from clscope.compiler.backend import CompiledKernel
from clscope.compiler.macro_lines import MacroLines
from clscope.compiler.manifest import BaseManifest
from clscope.executor.arguments import buffers_of
from clscope.executor.launch import BufferArgument, Launch


class Code:
    """One form of a kernel, ready to run."""

    def __init__(self, compiled: CompiledKernel) -> None:
        self.compiled = compiled
        self.macro_lines: MacroLines | None = None
        """Made for its first finding."""

    def close(self) -> None:
        raise NotImplementedError


class Binding:
    """Says which variable or buffer each object's id stands for."""

    def __init__(self, launch: Launch, kernel: Code, manifest: BaseManifest) -> None:
        self.kernel = kernel
        self.manifest = manifest
        self.variables = list(manifest.objects)
        self.buffers = {number: buffer for number, buffer in buffers_of(launch) if number >= 0}
        arguments = [each.storage for each in self.buffers.values()]
        self.has_aliases = len(set(arguments)) < len(arguments)
        """Whether two of its arguments share a storage."""
        self.audited_buffers: tuple[int, ...] = ()
        """In an audit: those that are proven initialized where the launch touches them."""
        self.svm_id = len(self.variables) - 1
        """The manifest's last object stands for all SVM allocations that are not arguments."""

    def written(self) -> list[BufferArgument]:
        """The buffers that the kernel may write."""
        return [b for n, b in self.buffers.items() if self.is_listed(self.manifest.written, n)]

    def needs_shadow(self, number: int) -> bool:
        """Whether the kernel uses this buffer's shadow."""
        manifest, storage = self.manifest, self.buffers[number].storage
        is_shadowed = self.is_listed(manifest.shadowed, number) and not storage.initialized
        return is_shadowed or self.is_listed(manifest.always_shadowed, number)

    def is_listed(self, numbers: list[int], number: int) -> bool:
        """Whether an object is in one of the manifest's lists of ids."""
        return min(number, self.svm_id) in numbers

    def mark_initialized(self, buffer: BufferArgument) -> None:
        buffer.storage.mark_initialized(buffer.offset, buffer.size)
