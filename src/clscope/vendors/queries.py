"""The queries that describe a device: what `clscope devices --json` saves and `--imitate` reads.

Each goes by its name in OpenCL's headers, without the `CL_` prefix.
"""

import struct
from typing import NamedTuple

from clscope.native import constants as cl
from clscope.settings import PropertyValue


class Query(NamedTuple):
    code: int
    type: str
    """As `settings.Property.type`."""
    extension: str = ""
    """The extension that defines it, if it is not in OpenCL itself."""


_VECTOR_WIDTHS = " ".join(
    f"DEVICE_{which}_VECTOR_WIDTH_{element}"
    for which in ("PREFERRED", "NATIVE")
    for element in ("CHAR", "SHORT", "INT", "LONG", "HALF", "FLOAT", "DOUBLE")
)
_STANDARD = {
    "text": """PLATFORM_NAME PLATFORM_VENDOR PLATFORM_VERSION PLATFORM_PROFILE DEVICE_NAME
        DEVICE_VENDOR DEVICE_VERSION DRIVER_VERSION DEVICE_PROFILE DEVICE_OPENCL_C_VERSION
        DEVICE_EXTENSIONS""",
    "names": "DEVICE_OPENCL_C_FEATURES",
    "uint": f"""DEVICE_VENDOR_ID DEVICE_MAX_COMPUTE_UNITS DEVICE_MAX_CLOCK_FREQUENCY
        DEVICE_ADDRESS_BITS DEVICE_MAX_CONSTANT_ARGS DEVICE_MEM_BASE_ADDR_ALIGN
        DEVICE_GLOBAL_MEM_CACHE_TYPE DEVICE_GLOBAL_MEM_CACHELINE_SIZE DEVICE_LOCAL_MEM_TYPE
        DEVICE_ERROR_CORRECTION_SUPPORT DEVICE_HOST_UNIFIED_MEMORY DEVICE_IMAGE_SUPPORT
        DEVICE_MAX_READ_IMAGE_ARGS DEVICE_MAX_WRITE_IMAGE_ARGS DEVICE_MAX_READ_WRITE_IMAGE_ARGS
        DEVICE_MAX_SAMPLERS DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        {_VECTOR_WIDTHS}""",
    "ulong": """DEVICE_TYPE DEVICE_MAX_WORK_GROUP_SIZE DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE
        DEVICE_GLOBAL_MEM_SIZE DEVICE_MAX_MEM_ALLOC_SIZE DEVICE_LOCAL_MEM_SIZE
        DEVICE_MAX_CONSTANT_BUFFER_SIZE DEVICE_GLOBAL_MEM_CACHE_SIZE DEVICE_MAX_PARAMETER_SIZE
        DEVICE_IMAGE2D_MAX_WIDTH DEVICE_IMAGE2D_MAX_HEIGHT DEVICE_IMAGE3D_MAX_WIDTH
        DEVICE_IMAGE3D_MAX_HEIGHT DEVICE_IMAGE3D_MAX_DEPTH DEVICE_IMAGE_MAX_ARRAY_SIZE
        DEVICE_IMAGE_MAX_BUFFER_SIZE DEVICE_HALF_FP_CONFIG DEVICE_SINGLE_FP_CONFIG
        DEVICE_DOUBLE_FP_CONFIG DEVICE_QUEUE_ON_HOST_PROPERTIES DEVICE_SVM_CAPABILITIES
        DEVICE_ATOMIC_MEMORY_CAPABILITIES DEVICE_ATOMIC_FENCE_CAPABILITIES""",
    "ulongs": "DEVICE_MAX_WORK_ITEM_SIZES",
}
_EXTENSIONS = {
    "cl_nv_device_attribute_query": {
        "DEVICE_COMPUTE_CAPABILITY_MAJOR_NV": (0x4000, "uint"),
        "DEVICE_COMPUTE_CAPABILITY_MINOR_NV": (0x4001, "uint"),
        "DEVICE_REGISTERS_PER_BLOCK_NV": (0x4002, "uint"),
        "DEVICE_WARP_SIZE_NV": (0x4003, "uint"),
        "DEVICE_GPU_OVERLAP_NV": (0x4004, "uint"),
        "DEVICE_KERNEL_EXEC_TIMEOUT_NV": (0x4005, "uint"),
        "DEVICE_INTEGRATED_MEMORY_NV": (0x4006, "uint"),
        # Khronos's header lacks these four, but programs ask for them.
        "DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV": (0x4007, "uint"),
        "DEVICE_PCI_BUS_ID_NV": (0x4008, "uint"),
        "DEVICE_PCI_SLOT_ID_NV": (0x4009, "uint"),
        "DEVICE_PCI_DOMAIN_ID_NV": (0x400A, "uint"),
    },
    "cl_amd_device_attribute_query": {
        "DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD": (0x4030, "ulong"),
        "DEVICE_MAX_WORK_GROUP_SIZE_AMD": (0x4031, "ulong"),
        "DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD": (0x4033, "ulong"),
        "DEVICE_PCIE_ID_AMD": (0x4034, "uint"),
        "DEVICE_PROFILING_TIMER_OFFSET_AMD": (0x4036, "ulong"),
        "DEVICE_TOPOLOGY_AMD": (0x4037, "uints"),
        "DEVICE_BOARD_NAME_AMD": (0x4038, "text"),
        "DEVICE_GLOBAL_FREE_MEMORY_AMD": (0x4039, "ulongs"),
        "DEVICE_SIMD_PER_COMPUTE_UNIT_AMD": (0x4040, "uint"),
        "DEVICE_SIMD_WIDTH_AMD": (0x4041, "uint"),
        "DEVICE_SIMD_INSTRUCTION_WIDTH_AMD": (0x4042, "uint"),
        "DEVICE_WAVEFRONT_WIDTH_AMD": (0x4043, "uint"),
        "DEVICE_GLOBAL_MEM_CHANNELS_AMD": (0x4044, "uint"),
        "DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD": (0x4045, "uint"),
        "DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD": (0x4046, "uint"),
        "DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD": (0x4047, "uint"),
        "DEVICE_LOCAL_MEM_BANKS_AMD": (0x4048, "uint"),
        "DEVICE_THREAD_TRACE_SUPPORTED_AMD": (0x4049, "uint"),
        "DEVICE_GFXIP_MAJOR_AMD": (0x404A, "uint"),
        "DEVICE_GFXIP_MINOR_AMD": (0x404B, "uint"),
        "DEVICE_AVAILABLE_ASYNC_QUEUES_AMD": (0x404C, "uint"),
        # Khronos's header lacks these two.
        "DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD": (0x404D, "uint"),
        "DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD": (0x404E, "uint"),
    },
    "cl_intel_required_subgroup_size": {"DEVICE_SUB_GROUP_SIZES_INTEL": (0x4108, "ulongs")},
}

QUERIES = {
    name: Query(getattr(cl, name), type)
    for type, names in _STANDARD.items()
    for name in names.split()
} | {
    name: Query(code, type, extension)
    for extension, queries in _EXTENSIONS.items()
    for name, (code, type) in queries.items()
}

DEVICE_TYPES = {
    "cpu": cl.DEVICE_TYPE_CPU,
    "gpu": cl.DEVICE_TYPE_GPU,
    "accelerator": cl.DEVICE_TYPE_ACCELERATOR,
    "custom": cl.DEVICE_TYPE_CUSTOM,
}
OWN_KEYS = {
    "platform": "PLATFORM_NAME",
    "model": "DEVICE_NAME",
    "vendor": "DEVICE_VENDOR",
    "version": "DEVICE_VERSION",
    "driver": "DRIVER_VERSION",
    "compute_units": "DEVICE_MAX_COMPUTE_UNITS",
    "memory": "DEVICE_GLOBAL_MEM_SIZE",
}
"""The answers that a saved device has beside its `properties`. Its `kind` stands for its type."""

_NAME_VERSION = struct.Struct("<I64s")


def decode(type: str, answer: bytes) -> PropertyValue:
    """The value in a runtime's answer. Bytes short of a whole element are dropped."""
    if type == "text":
        return answer.partition(b"\0")[0].decode(errors="replace").strip()
    if type in ("uint", "ulong"):
        return int.from_bytes(answer[: 4 if type == "uint" else 8], "little")
    size = {"uints": 4, "ulongs": 8, "names": _NAME_VERSION.size}[type]
    parts = [answer[end - size : end] for end in range(size, len(answer) + 1, size)]
    if type == "names":
        return tuple(str(decode("text", _NAME_VERSION.unpack(part)[1])) for part in parts)
    return tuple(int.from_bytes(part, "little") for part in parts)
