"""The devices that `--imitate` knows by name.

Each stands for a family, with the names of one of its members. It lists only extensions that
clscope serves. What it leaves unsaid, the number of compute units for one, stays clscope's own.
"""

from typing import NamedTuple

from clscope.native import constants as cl
from clscope.settings import PropertyValue


class Preset(NamedTuple):
    properties: dict[str, PropertyValue]
    """By the names in `queries.QUERIES`."""
    limits: str = ""
    """As `--device-limits` takes them."""
    macros: tuple[str, ...] = ()
    """Those by which a kernel recognises the vendor's compiler. None of them names an instruction
    set, which would invite builtins that clscope does not have."""


_BASIC = (
    "cl_khr_3d_image_writes cl_khr_byte_addressable_store"
    " cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics"
    " cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics"
)
_LONG_ATOMICS = "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics"
_BASIC_FEATURES = ("__opencl_c_3d_image_writes", "__opencl_c_images", "__opencl_c_int64")
_FEATURES_OF_2_0 = (
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_generic_address_space",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
)
_ASM_KEYWORD = "asm=__asm__"
"""With it, inline assembly is refused by name. Without it, it would be a syntax error."""
_RELAXED_IN_GROUP = cl.DEVICE_ATOMIC_ORDER_RELAXED | cl.DEVICE_ATOMIC_SCOPE_WORK_GROUP


def _vector_widths(**widths: int) -> dict[str, PropertyValue]:
    return {
        f"DEVICE_{which}_VECTOR_WIDTH_{element.upper()}": width
        for which in ("PREFERRED", "NATIVE")
        for element, width in widths.items()
    }


_NVIDIA = Preset(
    {
        "PLATFORM_NAME": "NVIDIA CUDA",
        "PLATFORM_VENDOR": "NVIDIA Corporation",
        "PLATFORM_VERSION": "OpenCL 3.0 CUDA 12.4.131",
        "DEVICE_TYPE": cl.DEVICE_TYPE_GPU,
        "DEVICE_NAME": "NVIDIA H200",
        "DEVICE_VENDOR": "NVIDIA Corporation",
        "DEVICE_VENDOR_ID": 0x10DE,
        "DEVICE_VERSION": "OpenCL 3.0 CUDA",
        "DRIVER_VERSION": "550.90.07",
        "DEVICE_OPENCL_C_VERSION": "OpenCL C 1.2 ",
        "DEVICE_EXTENSIONS": f"{_BASIC} {_LONG_ATOMICS} cl_khr_fp64 cl_khr_icd"
        " cl_nv_compiler_options cl_nv_device_attribute_query cl_nv_pragma_unroll",
        "DEVICE_OPENCL_C_FEATURES": (*_BASIC_FEATURES, "__opencl_c_fp64"),
        "DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT": 0,
        "DEVICE_SVM_CAPABILITIES": cl.DEVICE_SVM_COARSE_GRAIN_BUFFER,
        "DEVICE_ATOMIC_MEMORY_CAPABILITIES": _RELAXED_IN_GROUP,
        "DEVICE_ATOMIC_FENCE_CAPABILITIES": _RELAXED_IN_GROUP | cl.DEVICE_ATOMIC_ORDER_ACQ_REL,
        "DEVICE_GLOBAL_MEM_CACHELINE_SIZE": 128,
        "DEVICE_COMPUTE_CAPABILITY_MAJOR_NV": 9,
        "DEVICE_COMPUTE_CAPABILITY_MINOR_NV": 0,
        "DEVICE_REGISTERS_PER_BLOCK_NV": 65536,
        "DEVICE_WARP_SIZE_NV": 32,
        "DEVICE_GPU_OVERLAP_NV": 1,
        "DEVICE_KERNEL_EXEC_TIMEOUT_NV": 0,
        "DEVICE_INTEGRATED_MEMORY_NV": 0,
        "DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV": 3,
        "DEVICE_PCI_BUS_ID_NV": 1,
        "DEVICE_PCI_SLOT_ID_NV": 0,
        "DEVICE_PCI_DOMAIN_ID_NV": 0,
    },
    "nvidia, sub-group-size=32, local-size-z=64, private-memory=512K, constant-arguments=9,"
    " argument-bytes=32764, sub-buffer-alignment=512, image-height=32768, image-3d-width=16384,"
    " image-3d-height=16384, image-3d-depth=16384, read-images=256, write-images=16, samplers=32",
    ("__NV_CL_C_VERSION=120", _ASM_KEYWORD),
)

_AMD = Preset(
    {
        "PLATFORM_NAME": "AMD Accelerated Parallel Processing",
        "PLATFORM_VENDOR": "Advanced Micro Devices, Inc.",
        "PLATFORM_VERSION": "OpenCL 2.1 AMD-APP (3590.0)",
        "DEVICE_TYPE": cl.DEVICE_TYPE_GPU,
        "DEVICE_NAME": "gfx906",
        "DEVICE_VENDOR": "Advanced Micro Devices, Inc.",
        "DEVICE_VENDOR_ID": 0x1002,
        "DEVICE_VERSION": "OpenCL 2.0 ",
        "DRIVER_VERSION": "3590.0 (HSA1.1,LC)",
        "DEVICE_OPENCL_C_VERSION": "OpenCL C 2.0 ",
        "DEVICE_EXTENSIONS": f"{_BASIC} {_LONG_ATOMICS} cl_khr_depth_images cl_khr_fp16"
        " cl_khr_fp64 cl_khr_icd cl_khr_subgroups cl_amd_device_attribute_query",
        "DEVICE_QUEUE_ON_HOST_PROPERTIES": cl.QUEUE_PROFILING_ENABLE,
        **_vector_widths(char=4, short=2),
        "DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD": 256,
        "DEVICE_MAX_WORK_GROUP_SIZE_AMD": 256,
        "DEVICE_PREFERRED_CONSTANT_BUFFER_SIZE_AMD": 16384,
        "DEVICE_PCIE_ID_AMD": 0x66AF,
        "DEVICE_PROFILING_TIMER_OFFSET_AMD": 0,
        # A cl_device_topology_amd as six words: PCIe, and bus 1 in the second byte of the last.
        "DEVICE_TOPOLOGY_AMD": (1, 0, 0, 0, 0, 1 << 8),
        "DEVICE_BOARD_NAME_AMD": "AMD Radeon VII",
        "DEVICE_GLOBAL_FREE_MEMORY_AMD": (0, 0),
        "DEVICE_SIMD_PER_COMPUTE_UNIT_AMD": 4,
        "DEVICE_SIMD_WIDTH_AMD": 16,
        "DEVICE_SIMD_INSTRUCTION_WIDTH_AMD": 1,
        "DEVICE_WAVEFRONT_WIDTH_AMD": 64,
        "DEVICE_GLOBAL_MEM_CHANNELS_AMD": 128,
        "DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD": 4,
        "DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD": 256,
        "DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD": 65536,
        "DEVICE_LOCAL_MEM_BANKS_AMD": 32,
        "DEVICE_THREAD_TRACE_SUPPORTED_AMD": 0,
        "DEVICE_GFXIP_MAJOR_AMD": 9,
        "DEVICE_GFXIP_MINOR_AMD": 0,
        "DEVICE_AVAILABLE_ASYNC_QUEUES_AMD": 8,
        "DEVICE_MAX_REAL_TIME_COMPUTE_QUEUES_AMD": 0,
        "DEVICE_MAX_REAL_TIME_COMPUTE_UNITS_AMD": 0,
    },
    "amd, sub-group-size=64, private-memory=128K, constant-arguments=8, argument-bytes=1024,"
    " read-images=128, write-images=8, samplers=16",
    ("__AMD__=1", _ASM_KEYWORD),
)

_INTEL_GPU = Preset(
    {
        "PLATFORM_NAME": "Intel(R) OpenCL Graphics",
        "PLATFORM_VENDOR": "Intel(R) Corporation",
        "PLATFORM_VERSION": "OpenCL 3.0 ",
        "DEVICE_TYPE": cl.DEVICE_TYPE_GPU,
        "DEVICE_NAME": "Intel(R) UHD Graphics 630",
        "DEVICE_VENDOR": "Intel(R) Corporation",
        "DEVICE_VENDOR_ID": 0x8086,
        "DEVICE_VERSION": "OpenCL 3.0 NEO ",
        "DRIVER_VERSION": "23.43.27642",
        "DEVICE_OPENCL_C_VERSION": "OpenCL C 1.2 ",
        "DEVICE_EXTENSIONS": f"{_BASIC} {_LONG_ATOMICS} cl_khr_depth_images cl_khr_fp16"
        " cl_khr_fp64 cl_khr_icd cl_khr_subgroups cl_khr_suggested_local_work_size",
        "DEVICE_OPENCL_C_FEATURES": (*_BASIC_FEATURES, *_FEATURES_OF_2_0, "__opencl_c_fp64"),
        "DEVICE_HOST_UNIFIED_MEMORY": 1,
        **_vector_widths(char=16, short=8, int=4, half=8),
    },
    "intel-gpu, sub-group-size=16, private-memory=128K, constant-arguments=8,"
    " argument-bytes=2048, read-images=128, write-images=128, samplers=16",
)

_APPLE = Preset(
    {
        "PLATFORM_NAME": "Apple",
        "PLATFORM_VENDOR": "Apple",
        "PLATFORM_VERSION": "OpenCL 1.2 ",
        "DEVICE_TYPE": cl.DEVICE_TYPE_GPU,
        "DEVICE_NAME": "Apple M1",
        "DEVICE_VENDOR": "Apple",
        "DEVICE_VENDOR_ID": 0x1027F00,
        "DEVICE_VERSION": "OpenCL 1.2 ",
        "DRIVER_VERSION": "1.2 1.0",
        "DEVICE_OPENCL_C_VERSION": "OpenCL C 1.2 ",
        "DEVICE_EXTENSIONS": f"{_BASIC} cl_khr_depth_images",
        "DEVICE_QUEUE_ON_HOST_PROPERTIES": cl.QUEUE_PROFILING_ENABLE,
        "DEVICE_HOST_UNIFIED_MEMORY": 1,
    },
    "apple, sub-group-size=32, private-memory=128K, constant-arguments=31, argument-bytes=4096,"
    " read-images=128, write-images=8, samplers=32",
)

_MOBILE = Preset(
    {
        "PLATFORM_NAME": "ARM Platform",
        "PLATFORM_VENDOR": "ARM",
        "PLATFORM_VERSION": "OpenCL 3.0 v1.r32p1",
        "DEVICE_TYPE": cl.DEVICE_TYPE_GPU,
        "DEVICE_NAME": "Mali-G610 r0p0",
        "DEVICE_VENDOR": "ARM",
        "DEVICE_VENDOR_ID": 0x13B5,
        "DEVICE_VERSION": "OpenCL 3.0 v1.r32p1",
        "DRIVER_VERSION": "3.0",
        "DEVICE_OPENCL_C_VERSION": "OpenCL C 3.0 v1.r32p1",
        "DEVICE_EXTENSIONS": f"{_BASIC} {_LONG_ATOMICS} cl_khr_depth_images cl_khr_fp16"
        " cl_khr_icd cl_khr_subgroups",
        "DEVICE_OPENCL_C_FEATURES": (*_BASIC_FEATURES, *_FEATURES_OF_2_0),
        "DEVICE_SVM_CAPABILITIES": cl.DEVICE_SVM_COARSE_GRAIN_BUFFER,
        "DEVICE_LOCAL_MEM_TYPE": 2,  # CL_GLOBAL
        "DEVICE_HOST_UNIFIED_MEMORY": 1,
        **_vector_widths(char=16, short=8, int=4, long=2, half=8, float=4),
    },
    "mobile, sub-group-size=16, private-memory=64K, constant-arguments=8, argument-bytes=1024,"
    " read-images=128, write-images=64, samplers=16",
)

PRESETS = {
    "gpu": Preset({"DEVICE_TYPE": cl.DEVICE_TYPE_GPU}),
    "cpu": Preset({"DEVICE_TYPE": cl.DEVICE_TYPE_CPU}),
    "nvidia": _NVIDIA,
    "amd": _AMD,
    "intel-gpu": _INTEL_GPU,
    "apple": _APPLE,
    "mobile": _MOBILE,
}


def preset_name(text: str) -> str | None:
    """The preset that the text names, however it is spelt."""
    name = text.strip().lower().replace("_", "-")
    return name if name in PRESETS else None
