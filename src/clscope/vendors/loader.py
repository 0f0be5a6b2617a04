"""Makes the ICD loader of a program offer one library, and no other."""

import os
from collections.abc import Mapping

from clscope.files import StrPath

_OTHER_CHOICES = ("OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH", "OCL_ICD_DEFAULT_PLATFORM")
"""The variables by which some loader would offer more than $OCL_ICD_VENDORS does, or reorder it."""


def register(library: StrPath, folder: StrPath) -> None:
    """Writes the .icd file that names `library`. The folder must be private, and hold no other."""
    with open(os.path.join(folder, "clscope.icd"), "wb") as file:
        file.write(os.fsencode(library) + b"\n")


def environment(folder: StrPath, base: Mapping[str, str]) -> dict[str, str]:
    """`base`, changed so that every loader finds only what is registered in `folder`."""
    kept = {name: value for name, value in base.items() if name not in _OTHER_CHOICES}
    # Older Khronos loaders join the folder and the file's name with nothing between.
    return kept | {"OCL_ICD_VENDORS": f"{os.fspath(folder)}/"}
