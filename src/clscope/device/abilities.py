"""What the device can do. An imitated device can do only what both it and clscope can."""

from dataclasses import dataclass, replace

from clscope.compiler.frontend.dialect import OWN_VERSION, dialect_of
from clscope.compiler.frontend.features import EXTENSIONS, FEATURES, HINT_EXTENSIONS
from clscope.native import constants as cl
from clscope.settings import Imitation

_FOR_SYCL = (
    "cl_khr_il_program",
    "cl_intel_required_subgroup_size",
    "cl_intel_unified_shared_memory",
)
_API_EXTENSIONS = ("cl_khr_icd", "cl_khr_suggested_local_work_size", *_FOR_SYCL)
_QUERY_EXTENSIONS = ("cl_amd_device_attribute_query", "cl_nv_device_attribute_query")
"""These only add queries, which an imitated device has the answers to."""


@dataclass(frozen=True)
class Abilities:
    """The defaults are clscope's own."""

    device_type: int = cl.DEVICE_TYPE_CPU | cl.DEVICE_TYPE_GPU
    version: int = OWN_VERSION
    """120 for OpenCL 1.2."""
    extensions: tuple[str, ...] = EXTENSIONS + _API_EXTENSIONS
    features: tuple[str, ...] = FEATURES
    queue_properties: int = cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | cl.QUEUE_PROFILING_ENABLE
    svm: int = cl.DEVICE_SVM_COARSE_GRAIN_BUFFER | cl.DEVICE_SVM_FINE_GRAIN_BUFFER
    non_uniform_groups: bool = True

    @property
    def images(self) -> bool:
        return "__opencl_c_images" in self.features

    @property
    def spirv(self) -> bool:
        return "cl_khr_il_program" in self.extensions

    @property
    def usm(self) -> bool:
        return "cl_intel_unified_shared_memory" in self.extensions

    @property
    def sub_groups(self) -> bool:
        return "cl_khr_subgroups" in self.extensions or "__opencl_c_subgroups" in self.features


def abilities_of(imitation: Imitation | None) -> Abilities:
    own = Abilities()
    if imitation is None:
        return own
    dialect = dialect_of(imitation)
    listed = imitation.names("DEVICE_EXTENSIONS", own.extensions)
    answered = {each.extension for each in imitation.properties.values()}
    served = (*own.extensions, *HINT_EXTENSIONS, *(n for n in _QUERY_EXTENSIONS if n in answered))
    is_2_0 = dialect.version >= 200
    return Abilities(
        device_type=imitation.number("DEVICE_TYPE", own.device_type),
        version=dialect.version,
        extensions=tuple(name for name in served if name in listed and name not in dialect.absent),
        features=tuple(name for name in FEATURES if name not in dialect.absent),
        queue_properties=own.queue_properties
        & imitation.number("DEVICE_QUEUE_ON_HOST_PROPERTIES", own.queue_properties),
        svm=own.svm & imitation.number("DEVICE_SVM_CAPABILITIES", own.svm) if is_2_0 else 0,
        non_uniform_groups=bool(imitation.number("DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT", is_2_0)),
    )


def for_sycl(abilities: Abilities) -> Abilities:
    """With what a SYCL runtime cannot do without. clscope serves those on any device."""
    return replace(abilities, extensions=tuple(dict.fromkeys(abilities.extensions + _FOR_SYCL)))


def left_out(imitation: Imitation, abilities: Abilities) -> list[str]:
    """What the imitated device has and clscope cannot serve."""
    listed = (*imitation.names("DEVICE_EXTENSIONS"), *imitation.names("DEVICE_OPENCL_C_FEATURES"))
    served = (*abilities.extensions, *abilities.features)
    names = [name for name in dict.fromkeys(listed) if name not in served]
    if imitation.number("DEVICE_SVM_CAPABILITIES", 0) & ~Abilities().svm:
        names.append("system SVM and SVM atomics")
    if (bits := imitation.number("DEVICE_ADDRESS_BITS", 64)) != 64:
        names.append(f"addresses of {bits} bits")
    return names
