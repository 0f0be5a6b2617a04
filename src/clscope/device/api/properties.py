"""The values of `clGetPlatformInfo` and `clGetDeviceInfo`."""

import functools
import os

from clscope.compiler.frontend.spirv import words as spirv
from clscope.device.api import imitated
from clscope.device.info import handle, named_version, text, uint, ulong, version
from clscope.device.limits import Limits
from clscope.device.state import Device
from clscope.executor.arenas import ALIGNMENT
from clscope.native import constants as cl

NAME = "clscope"

_IEEE = (
    cl.FP_DENORM
    | cl.FP_INF_NAN
    | cl.FP_ROUND_TO_NEAREST
    | cl.FP_ROUND_TO_ZERO
    | cl.FP_ROUND_TO_INF
    | cl.FP_FMA
)
_ATOMICS = (
    cl.DEVICE_ATOMIC_ORDER_RELAXED
    | cl.DEVICE_ATOMIC_ORDER_ACQ_REL
    | cl.DEVICE_ATOMIC_ORDER_SEQ_CST
    | cl.DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | cl.DEVICE_ATOMIC_SCOPE_DEVICE
    | cl.DEVICE_ATOMIC_SCOPE_ALL_DEVICES
)
_YES, _NO = uint(1), uint(0)

_USM_ACCESS = ulong(
    cl.UNIFIED_SHARED_MEMORY_ACCESS_INTEL | cl.UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL
)
_USM = {
    cl.DEVICE_HOST_MEM_CAPABILITIES_INTEL: _USM_ACCESS,
    cl.DEVICE_DEVICE_MEM_CAPABILITIES_INTEL: _USM_ACCESS,
    cl.DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL: _USM_ACCESS,
    cl.DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL: ulong(0),
    cl.DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL: ulong(0),
}

_PLATFORM = {
    cl.PLATFORM_PROFILE: text("FULL_PROFILE"),
    cl.PLATFORM_VERSION: text(f"OpenCL 3.0 {NAME}"),
    cl.PLATFORM_NUMERIC_VERSION: version(3, 0),
    cl.PLATFORM_NAME: text(NAME),
    cl.PLATFORM_VENDOR: text(NAME),
    cl.PLATFORM_HOST_TIMER_RESOLUTION: ulong(1),
    cl.PLATFORM_ICD_SUFFIX_KHR: text("CLSCOPE"),
}

_FIXED = {
    cl.DEVICE_NAME: text(NAME),
    cl.DEVICE_VENDOR: text(NAME),
    cl.DEVICE_VENDOR_ID: uint(0xC15C),
    cl.DEVICE_PROFILE: text("FULL_PROFILE"),
    cl.DEVICE_VERSION: text(f"OpenCL 3.0 {NAME}"),
    cl.DEVICE_NUMERIC_VERSION: version(3, 0),
    cl.DRIVER_VERSION: text("1.0"),
    cl.DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: text("v0000-01-01-00"),
    cl.DEVICE_AVAILABLE: _YES,
    cl.DEVICE_COMPILER_AVAILABLE: _YES,
    cl.DEVICE_LINKER_AVAILABLE: _YES,
    cl.DEVICE_REFERENCE_COUNT: uint(1),
    # The language
    cl.DEVICE_OPENCL_C_VERSION: text(f"OpenCL C 1.2 {NAME}"),
    cl.DEVICE_OPENCL_C_ALL_VERSIONS: b"".join(
        named_version("OpenCL C", *number) for number in ((1, 0), (1, 1), (1, 2), (3, 0))
    ),
    cl.DEVICE_ADDRESS_BITS: uint(64),
    cl.DEVICE_ENDIAN_LITTLE: _YES,
    cl.DEVICE_HALF_FP_CONFIG: ulong(_IEEE),
    cl.DEVICE_SINGLE_FP_CONFIG: ulong(_IEEE | cl.FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
    cl.DEVICE_DOUBLE_FP_CONFIG: ulong(_IEEE),
    cl.DEVICE_ATOMIC_MEMORY_CAPABILITIES: ulong(_ATOMICS),
    cl.DEVICE_ATOMIC_FENCE_CAPABILITIES: ulong(_ATOMICS | cl.DEVICE_ATOMIC_SCOPE_WORK_ITEM),
    cl.DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT: _YES,
    cl.DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT: _YES,
    cl.DEVICE_MAX_GLOBAL_VARIABLE_SIZE: ulong(1 << 20),
    cl.DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE: ulong(1 << 20),
    cl.DEVICE_PRINTF_BUFFER_SIZE: ulong(1 << 20),
    **dict.fromkeys(
        (
            cl.DEVICE_PREFERRED_VECTOR_WIDTH_CHAR,
            cl.DEVICE_PREFERRED_VECTOR_WIDTH_SHORT,
            cl.DEVICE_PREFERRED_VECTOR_WIDTH_INT,
            cl.DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
            cl.DEVICE_PREFERRED_VECTOR_WIDTH_HALF,
            cl.DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT,
            cl.DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
            cl.DEVICE_NATIVE_VECTOR_WIDTH_CHAR,
            cl.DEVICE_NATIVE_VECTOR_WIDTH_SHORT,
            cl.DEVICE_NATIVE_VECTOR_WIDTH_INT,
            cl.DEVICE_NATIVE_VECTOR_WIDTH_LONG,
            cl.DEVICE_NATIVE_VECTOR_WIDTH_HALF,
            cl.DEVICE_NATIVE_VECTOR_WIDTH_FLOAT,
            cl.DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE,
        ),
        uint(1),
    ),
    # Execution
    cl.DEVICE_MAX_WORK_ITEM_DIMENSIONS: uint(3),
    cl.DEVICE_MAX_CLOCK_FREQUENCY: uint(1000),
    cl.DEVICE_EXECUTION_CAPABILITIES: ulong(cl.EXEC_KERNEL),
    cl.DEVICE_PROFILING_TIMER_RESOLUTION: ulong(1),
    cl.DEVICE_PREFERRED_INTEROP_USER_SYNC: _YES,
    # Memory
    cl.DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: uint(ALIGNMENT),
    cl.DEVICE_GLOBAL_MEM_CACHE_TYPE: uint(cl.READ_WRITE_CACHE),
    cl.DEVICE_GLOBAL_MEM_CACHELINE_SIZE: uint(64),
    cl.DEVICE_GLOBAL_MEM_CACHE_SIZE: ulong(1 << 20),
    cl.DEVICE_LOCAL_MEM_TYPE: uint(cl.LOCAL),
    cl.DEVICE_ERROR_CORRECTION_SUPPORT: _NO,
    cl.DEVICE_HOST_UNIFIED_MEMORY: _NO,
    cl.DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT: uint(0),
    cl.DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT: uint(0),
    cl.DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT: uint(0),
    # Images
    cl.DEVICE_IMAGE_SUPPORT: _YES,
    cl.DEVICE_MAX_READ_WRITE_IMAGE_ARGS: uint(64),
    # What is absent
    cl.DEVICE_IMAGE_PITCH_ALIGNMENT: uint(0),
    cl.DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT: uint(0),
    cl.DEVICE_BUILT_IN_KERNELS: text(""),
    cl.DEVICE_BUILT_IN_KERNELS_WITH_VERSION: b"",
    cl.DEVICE_PARENT_DEVICE: ulong(0),
    cl.DEVICE_PARTITION_MAX_SUB_DEVICES: uint(0),
    cl.DEVICE_PARTITION_PROPERTIES: ulong(0),
    cl.DEVICE_PARTITION_AFFINITY_DOMAIN: ulong(0),
    cl.DEVICE_PARTITION_TYPE: b"",
    cl.DEVICE_PIPE_SUPPORT: _NO,
    cl.DEVICE_MAX_PIPE_ARGS: uint(0),
    cl.DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS: uint(0),
    cl.DEVICE_PIPE_MAX_PACKET_SIZE: uint(0),
    cl.DEVICE_DEVICE_ENQUEUE_CAPABILITIES: ulong(0),
    cl.DEVICE_QUEUE_ON_DEVICE_PROPERTIES: ulong(0),
    cl.DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE: uint(0),
    cl.DEVICE_QUEUE_ON_DEVICE_MAX_SIZE: uint(0),
    cl.DEVICE_MAX_ON_DEVICE_QUEUES: uint(0),
    cl.DEVICE_MAX_ON_DEVICE_EVENTS: uint(0),
}


@functools.cache
def platform_properties(device: Device) -> dict[int, bytes]:
    # A platform lists each extension that all its devices have. Loaders insist on cl_khr_icd.
    extensions = tuple(dict.fromkeys((*device.abilities.extensions, "cl_khr_icd")))
    own = {
        **_PLATFORM,
        cl.PLATFORM_EXTENSIONS: text(" ".join(extensions)),
        cl.PLATFORM_EXTENSIONS_WITH_VERSION: _with_version(extensions, 1, 0),
    }
    imitation = device.settings.imitate
    return imitated.platform_answers(own, imitation) if imitation else own


@functools.cache
def device_properties(device: Device) -> dict[int, bytes]:
    own = {
        **_FIXED,
        **_of_abilities(device),
        **_of_limits(device.limits),
        cl.DEVICE_PLATFORM: handle(device.platform_id),
        cl.DEVICE_MAX_COMPUTE_UNITS: uint(
            device.plugin.claimed_compute_units()
            or device.settings.threads
            or len(os.sched_getaffinity(0))
        ),
    }
    imitation = device.settings.imitate
    return imitated.device_answers(own, imitation, device) if imitation else own


def _with_version(names: tuple[str, ...], major: int, minor: int) -> bytes:
    return b"".join(named_version(name, major, minor) for name in names)


def _of_abilities(device: Device) -> dict[int, bytes]:
    abilities, group, width = device.abilities, device.limits.work_group_size, device.sub_group_size
    versions = spirv.VERSIONS if abilities.spirv else ()
    return {
        **(_USM if abilities.usm else {}),
        cl.DEVICE_IL_VERSION: text(" ".join(f"SPIR-V_{a}.{b}" for a, b in versions)),
        cl.DEVICE_ILS_WITH_VERSION: b"".join(named_version("SPIR-V", *each) for each in versions),
        cl.DEVICE_SUB_GROUP_SIZES_INTEL: ulong(width),
        cl.DEVICE_TYPE: ulong(abilities.device_type),
        cl.DEVICE_EXTENSIONS: text(" ".join(abilities.extensions)),
        cl.DEVICE_EXTENSIONS_WITH_VERSION: _with_version(abilities.extensions, 1, 0),
        cl.DEVICE_OPENCL_C_FEATURES: _with_version(abilities.features, 3, 0),
        cl.DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT: uint(abilities.non_uniform_groups),
        cl.DEVICE_QUEUE_ON_HOST_PROPERTIES: ulong(abilities.queue_properties),
        cl.DEVICE_SVM_CAPABILITIES: ulong(abilities.svm),
        cl.DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: ulong(min(group, width)),
        cl.DEVICE_MAX_NUM_SUB_GROUPS: uint(-(-group // width) if abilities.sub_groups else 0),
        # cl_khr_subgroups requires it. A work-item that spins yields to the others of its group.
        cl.DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS: uint(
            "cl_khr_subgroups" in abilities.extensions
        ),
    }


def _of_limits(limits: Limits) -> dict[int, bytes]:
    return {
        cl.DEVICE_MAX_WORK_GROUP_SIZE: ulong(limits.work_group_size),
        cl.DEVICE_MAX_WORK_ITEM_SIZES: ulong(*limits.local_sizes),
        cl.DEVICE_LOCAL_MEM_SIZE: ulong(limits.local_memory),
        cl.DEVICE_GLOBAL_MEM_SIZE: ulong(limits.global_memory),
        cl.DEVICE_MAX_MEM_ALLOC_SIZE: ulong(limits.allocation_size),
        cl.DEVICE_MAX_CONSTANT_BUFFER_SIZE: ulong(limits.constant_memory),
        cl.DEVICE_MEM_BASE_ADDR_ALIGN: uint(8 * limits.sub_buffer_alignment),
        cl.DEVICE_IMAGE2D_MAX_WIDTH: ulong(limits.image_size),
        cl.DEVICE_IMAGE2D_MAX_HEIGHT: ulong(limits.image_height),
        cl.DEVICE_IMAGE3D_MAX_WIDTH: ulong(limits.image_3d_width),
        cl.DEVICE_IMAGE3D_MAX_HEIGHT: ulong(limits.image_3d_height),
        cl.DEVICE_IMAGE3D_MAX_DEPTH: ulong(limits.image_3d_depth),
        cl.DEVICE_IMAGE_MAX_ARRAY_SIZE: ulong(limits.image_layers),
        cl.DEVICE_IMAGE_MAX_BUFFER_SIZE: ulong(limits.image_buffer_size),
        # These queries cannot say that there is no limit.
        cl.DEVICE_MAX_PARAMETER_SIZE: ulong(limits.argument_bytes or 4096),
        cl.DEVICE_MAX_CONSTANT_ARGS: uint(limits.constant_arguments or 64),
        cl.DEVICE_MAX_READ_IMAGE_ARGS: uint(limits.read_images or 128),
        cl.DEVICE_MAX_WRITE_IMAGE_ARGS: uint(limits.write_images or 64),
        cl.DEVICE_MAX_SAMPLERS: uint(limits.samplers or 16),
    }
