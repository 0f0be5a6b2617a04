"""The parameters of the printed kernel. It gets only those that its code asks for."""

from clscope.compiler.targets.opencl.manifest import Number, NumberRole, Pointer, PointerRole

_TYPES: dict[PointerRole, str] = {
    # What a `__local` argument points at decides how it is aligned.
    "local": "__local ulong2",
    "group_shadows": "CS_SHADOWS ulong2",
    "group_cells": "CS_CELLS ulong2",
}


class Interface:
    def __init__(self) -> None:
        self.pointers: dict[Pointer, str] = {}
        """With the declaration of each."""
        self.numbers: dict[Number, int] = {}

    def pointer(self, role: PointerRole, object: int = 0, space: str = "__global") -> str:
        name = f"{role}{object or ''}"
        self.pointers[Pointer(role, object)] = f"{_TYPES.get(role, f'{space} uchar')} *{name}"
        return name

    def number(self, role: NumberRole, object: int = 0, index: int = 0) -> str:
        return f"cs_n({self.numbers.setdefault(Number(role, object, index), len(self.numbers))})"

    def has(self, role: PointerRole) -> bool:
        return any(each.role == role for each in self.pointers)

    def in_group_shadows(self, start: str = "0") -> str:
        """The address of a byte of what a group keeps about its local memory."""
        self.pointer("group_shadows")
        return f"(cs_shadows + {start})"

    def in_group_cells(self, start: str) -> str:
        self.pointer("group_cells")
        return f"(cs_cells + {start})"

    @property
    def group(self) -> str:
        """The address of the group's `cs_group`."""
        return f"((volatile CS_SHADOWS cs_group *){self.in_group_shadows()})"

    def group_setup(self) -> list[str]:
        """Statements that find the group's own part of those, and clear it."""
        lines = []
        kinds: list[tuple[PointerRole, NumberRole, str]] = [
            ("group_shadows", "group_shadow_bytes", "SHADOWS"),
            ("group_cells", "group_cell_bytes", "CELLS"),
        ]
        for role, size_role, macro in kinds:
            if self.has(role):
                name, size = f"cs_{macro.lower()}", self.number(size_role)
                lines += [
                    f"CS_{macro} uchar *{name} = (CS_{macro} uchar *){role};",
                    f"#ifdef CS_{macro}_ARE_FAR",
                    f"{name} += cs_group_number() * {size};",
                    "#endif",
                    f"cs_clear(CS_{macro}, {name}, (uint){size});",
                ]
        return [*lines, "cs_gather();"] if lines else []

    def heading(self, name: str) -> str:
        """The numbers come by value, unless they are too many for the device's parameters."""
        pointers = "".join(f"    {each},\n" for each in self.pointers.values())
        return (
            f"typedef struct {{ ulong n[{len(self.numbers)}]; }} cs_numbers;\n"
            "#ifdef CS_NUMBERS_ARE_FAR\n"
            "#define CS_NUMBERS __global const cs_numbers *restrict\n"
            "#define cs_n(k) numbers->n[k]\n"
            "#else\n"
            "#define CS_NUMBERS cs_numbers\n"
            "#define cs_n(k) numbers.n[k]\n"
            "#endif\n\n"
            f"__kernel CS_ATTRIBUTES void {name}(\n{pointers}    CS_NUMBERS numbers)"
        )
