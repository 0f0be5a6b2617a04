"""What a kernel takes and needs, as the compiler saw it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    """"buffer" (a global or constant pointer), "local", "value", "image" or "sampler"."""
    space: str
    """"global", "constant", "local" or "private"."""
    type_name: str
    """As `clGetKernelArgInfo` gives it: "float4*", "Body", "image2d_t"."""
    size: int
    """The bytes that `clSetKernelArg` expects; 8 for all but values."""
    element_type: str
    """The type pointed at, or the value's own."""
    element_size: int
    qualifiers: tuple[str, ...] = ()
    """Those that it has of `const`, `restrict` and `volatile`."""
    access: str = "none"
    """For an image: "read_only", "write_only" or "read_write"."""

    @property
    def is_read_only(self) -> bool:
        """Whether the kernel has no way to write through it. A `const` can be cast away."""
        return self.space == "constant" or self.access == "read_only"


@dataclass(frozen=True)
class KernelSignature:
    name: str
    parameters: tuple[Parameter, ...]
    file: str
    line: int
    local_bytes: int
    """The size of its `__local` variables, without `__local` arguments."""
    private_bytes: int
    required_local_size: tuple[int, int, int] | None = None
    attributes: str = ""
    """As `CL_KERNEL_ATTRIBUTES` gives them."""
    uniform_groups: bool = True
    """Whether the local size must divide the global size."""
    symbol: str = ""
    """Its name in the IR and in the API, if that is mangled and `name` is its readable form."""
    sub_group_size: int = 0
    """The width that it requires, if any."""

    @property
    def entry_point(self) -> str:
        return self.symbol or self.name
