"""How the OpenCL C of an imitated device differs from clscope's own."""

import re
from dataclasses import dataclass

from clscope.compiler.frontend.features import EXTENSIONS, FEATURES, HINT_EXTENSIONS
from clscope.settings import Imitation

OWN_VERSION = 300

_TWINS = {
    "__opencl_c_fp64": "cl_khr_fp64",
    "__opencl_c_3d_image_writes": "cl_khr_3d_image_writes",
}
"""A device has both of each pair or neither, and clang insists on that."""
_NEED_IMAGES = (
    "__opencl_c_images",
    "__opencl_c_read_write_images",
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_srgb_image_writes",
)
_SIGNS_OF_USE = {
    "cl_khr_fp64": r"cl_khr_fp64|double",
    "cl_khr_fp16": r"cl_khr_fp16|\b(convert_|as_)?half(\d+|')",
    "cl_khr_subgroups": r"sub_group",
    "cl_khr_int64_base_atomics": r"'atom_(add|sub|xchg|inc|dec|cmpxchg)'",
    "cl_khr_int64_extended_atomics": r"'atom_(min|max|and|or|xor)'",
    "__opencl_c_work_group_collective_functions": r"'work_group_",
    "__opencl_c_atomic_scope_device": r"'atomic_(load|store|exchange|compare_|fetch_|flag_)",
}
"""What clang's errors mention when a program uses one of these and the device lacks it."""
_ASSEMBLY_NOTE = (
    "note: clscope runs inline assembly such as PTX only on the real device, with `check --device`."
    " To get the program's portable code, switch its assembly off, or use `--imitate gpu` with this"
    " device's `--device-limits`\n"
)


@dataclass(frozen=True)
class Dialect:
    """The default is clscope's own. It is stored in program binaries, with their options."""

    version: int = OWN_VERSION
    """The value of `__OPENCL_VERSION__`."""
    absent: tuple[str, ...] = ()
    """Those of clscope's extensions and features that the device lacks."""
    macros: tuple[str, ...] = ()
    """Each as NAME=VALUE."""
    has_assembly: bool = False
    """Whether inline assembly is accepted, since the device's own compiler will get it."""

    def arguments(self) -> list[str]:
        """For clang. `opencl-c.h` reads the macros that say what is absent."""
        if self == Dialect():
            return []
        return [
            f"-D__OPENCL_VERSION__={self.version}",
            *(f"-D__clscope_lacks_{name}" for name in self.absent),
            *(f"-D{macro}" for macro in self.macros),
        ]

    def refusal(self, language: str) -> str:
        """The build log for a `-cl-std` that is newer than the device; otherwise empty."""
        if version_number(language) <= max(self.version, 120):
            return ""
        newest = f"{self.version // 100}.{self.version // 10 % 10}"
        return f"error: `-cl-std={language}` is too new: the imitated device has OpenCL {newest}\n"

    def notes(self, log: str) -> str:
        """Lines for the end of a failed build's log, which say where imitating is the cause."""
        errors = "\n".join(re.findall(r"error: (.*)", log))
        notes = [
            f"note: the device that clscope imitates does not have {name}\n"
            for name, sign in _SIGNS_OF_USE.items()
            if name in self.absent and re.search(sign, errors)
        ]
        is_imitated = self != Dialect() and not self.has_assembly
        if is_imitated and re.search(r"\basm\b|inline assembly", errors):
            notes.append(_ASSEMBLY_NOTE)
        return "".join(notes)


def version_number(text: str) -> int:
    """120 for "OpenCL 1.2 CUDA" or "CL1.2". It is at most clscope's own, as it is if unreadable."""
    found = re.search(r"([1-9])\.([0-9])", text)
    return min(100 * int(found[1]) + 10 * int(found[2]), OWN_VERSION) if found else OWN_VERSION


def dialect_of(imitation: Imitation | None) -> Dialect:
    if imitation is None:
        return Dialect()
    version = version_number(imitation.text("DEVICE_VERSION"))
    present = set(imitation.names("DEVICE_EXTENSIONS", EXTENSIONS))
    # Before 3.0 a device lists no features: the version of the language decides.
    present.update(imitation.names("DEVICE_OPENCL_C_FEATURES", FEATURES))
    if version < OWN_VERSION and "cl_khr_subgroups" not in present:
        present.discard("__opencl_c_subgroups")
    if "__opencl_c_images" not in present or not imitation.number("DEVICE_IMAGE_SUPPORT", 1):
        present.difference_update(_NEED_IMAGES)
    present.difference_update(_TWINS)
    present.update([feature for feature, extension in _TWINS.items() if extension in present])
    macros = [*imitation.macros, *(f"{name}=1" for name in HINT_EXTENSIONS if name in present)]
    if imitation.text("DEVICE_PROFILE").upper() == "EMBEDDED_PROFILE":
        macros.append("__EMBEDDED_PROFILE__=1")
    absent = tuple(name for name in EXTENSIONS + FEATURES if name not in present)
    return Dialect(version, absent, tuple(macros), imitation.is_real)
