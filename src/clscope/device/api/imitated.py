"""The answers of an imitated platform and device, laid over clscope's own.

Abilities and limits are not here: the device enforces those, and reports what it enforces.
"""

import re

from clscope.compiler.frontend.dialect import version_number
from clscope.device import info
from clscope.device.state import Device
from clscope.native import constants as cl
from clscope.settings import Imitation, Property, PropertyValue

_REPEATED = re.compile(
    r"""PLATFORM_.* | DRIVER_VERSION
      | DEVICE_(NAME | VENDOR(_ID)? | VERSION | PROFILE | OPENCL_C_VERSION | MAX_COMPUTE_UNITS
                | MAX_CLOCK_FREQUENCY | GLOBAL_MEM_CACHE.* | LOCAL_MEM_TYPE | HOST_UNIFIED_MEMORY
                | ERROR_CORRECTION_SUPPORT | .*_VECTOR_WIDTH_.* | MAX_READ_WRITE_IMAGE_ARGS)""",
    re.VERBOSE,
)
"""The properties that only describe, so that any value can be given out as it is."""
_CAPABILITIES = re.compile(r"DEVICE_(.*_FP_CONFIG|ATOMIC_.*_CAPABILITIES)")
"""Bit fields, of which the device reports the bits that both it and clscope have."""
_SIGNED = ("PLATFORM_VERSION", "DRIVER_VERSION")
"""These end in "clscope". Programs file their stored binaries under them, and ours must not take
the place of the real device's."""

_ZERO_WITHOUT = {
    "cl_khr_fp64": (
        cl.DEVICE_DOUBLE_FP_CONFIG,
        cl.DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
        cl.DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE,
    ),
    "cl_khr_fp16": (
        cl.DEVICE_HALF_FP_CONFIG,
        cl.DEVICE_PREFERRED_VECTOR_WIDTH_HALF,
        cl.DEVICE_NATIVE_VECTOR_WIDTH_HALF,
    ),
    "__opencl_c_generic_address_space": (cl.DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT,),
    "__opencl_c_work_group_collective_functions": (
        cl.DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT,
    ),
    "__opencl_c_program_scope_global_variables": (
        cl.DEVICE_MAX_GLOBAL_VARIABLE_SIZE,
        cl.DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE,
    ),
    "__opencl_c_read_write_images": (cl.DEVICE_MAX_READ_WRITE_IMAGE_ARGS,),
    "__opencl_c_images": (
        cl.DEVICE_IMAGE_SUPPORT,
        cl.DEVICE_MAX_READ_IMAGE_ARGS,
        cl.DEVICE_MAX_WRITE_IMAGE_ARGS,
        cl.DEVICE_MAX_SAMPLERS,
        *range(cl.DEVICE_IMAGE2D_MAX_WIDTH, cl.DEVICE_IMAGE3D_MAX_DEPTH + 1),
        cl.DEVICE_IMAGE_MAX_ARRAY_SIZE,
        cl.DEVICE_IMAGE_MAX_BUFFER_SIZE,
    ),
}
"""The queries that answer 0 on a device without an extension or a feature."""

# Each version of OpenCL numbers its new queries after those of the one before.
_FIRST_DEVICE_QUERY = {
    200: cl.DEVICE_IMAGE_PITCH_ALIGNMENT,
    210: cl.DEVICE_IL_VERSION,
    300: cl.DEVICE_NUMERIC_VERSION,
}
_FIRST_PLATFORM_QUERY = {210: cl.PLATFORM_HOST_TIMER_RESOLUTION, 300: cl.PLATFORM_NUMERIC_VERSION}


def platform_answers(own: dict[int, bytes], imitation: Imitation) -> dict[int, bytes]:
    version = version_number(imitation.text("PLATFORM_VERSION"))
    answers = _known_to(version, _FIRST_PLATFORM_QUERY, own | _repeated(imitation, "PLATFORM"))
    return answers | {cl.PLATFORM_ICD_SUFFIX_KHR: own[cl.PLATFORM_ICD_SUFFIX_KHR]}


def device_answers(own: dict[int, bytes], imitation: Imitation, device: Device) -> dict[int, bytes]:
    abilities, answers = device.abilities, own | _repeated(imitation, "DEVICE", "DRIVER")
    for name, given in imitation.properties.items():
        if _CAPABILITIES.fullmatch(name):
            ours = int.from_bytes(own[given.query], "little")
            answers[given.query] = info.ulong(ours & imitation.number(name, ours))
    for needed, queries in _ZERO_WITHOUT.items():
        if needed not in abilities.extensions + abilities.features:
            answers |= {query: bytes(len(own[query])) for query in queries}
    answers = _known_to(abilities.version, _FIRST_DEVICE_QUERY, answers)
    current = _current_values(device)
    for name, given in imitation.properties.items():
        if given.extension in abilities.extensions:
            answers[given.query] = _encoded(given, current.get(name, given.value))
    return answers


def _repeated(imitation: Imitation, *prefixes: str) -> dict[int, bytes]:
    answers = {}
    for name, given in imitation.properties.items():
        if name.startswith(prefixes) and _REPEATED.fullmatch(name):
            value = given.value
            if name.endswith("_VERSION") and name != "DRIVER_VERSION":
                value = re.sub(r"^(OpenCL( C)?) [3-9]\.[0-9]", r"\1 3.0", str(value))
            if name in _SIGNED:
                value = f"{str(value).strip()} clscope"
            answers[given.query] = _encoded(given, value)
    return answers


def _known_to(version: int, firsts: dict[int, int], answers: dict[int, bytes]) -> dict[int, bytes]:
    """Without the queries that a later version of OpenCL added."""
    unknown = [first for since, first in firsts.items() if since > version]
    return {query: each for query, each in answers.items() if not unknown or query < min(unknown)}


def _current_values(device: Device) -> dict[str, PropertyValue]:
    """The vendors' queries that must agree with the limits, which options may have changed."""
    limits = device.limits
    return {
        "DEVICE_WARP_SIZE_NV": device.sub_group_size,
        "DEVICE_WAVEFRONT_WIDTH_AMD": device.sub_group_size,
        "DEVICE_MAX_WORK_GROUP_SIZE_AMD": limits.work_group_size,
        "DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD": limits.work_group_size,
        # In KB: all that is free, and its largest block.
        "DEVICE_GLOBAL_FREE_MEMORY_AMD": (limits.global_memory >> 10, limits.allocation_size >> 10),
    }


def _encoded(given: Property, value: PropertyValue) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="replace") + b"\0"
    numbers = map(int, value) if isinstance(value, tuple) else (value,)
    return info.uint(*numbers) if given.type.startswith("uint") else info.ulong(*numbers)
