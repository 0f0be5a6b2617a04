"""Samplers."""

from clscope.device import info
from clscope.device.api.context import ContextObject
from clscope.device.calls import Call, handles
from clscope.device.mistakes import ApiError
from clscope.device.objects import ApiObject
from clscope.native import constants as cl

# The values of the CLK_ constants, which is how a kernel sees a sampler.
_ADDRESSING_BITS = {
    cl.ADDRESS_NONE: 0,
    cl.ADDRESS_CLAMP_TO_EDGE: 2,
    cl.ADDRESS_CLAMP: 4,
    cl.ADDRESS_REPEAT: 6,
    cl.ADDRESS_MIRRORED_REPEAT: 8,
}
_FILTER_BITS = {cl.FILTER_NEAREST: 0x10, cl.FILTER_LINEAR: 0x20}


class Sampler(ApiObject):
    kinds = ("sampler",)

    def __init__(
        self, context: ContextObject, normalized: int, addressing: int, filtering: int
    ) -> None:
        super().__init__(context)
        if normalized not in (0, 1):
            raise ApiError(cl.INVALID_VALUE, f"`normalized_coords` is {normalized}, not 0 or 1")
        if addressing not in _ADDRESSING_BITS:
            raise ApiError(cl.INVALID_VALUE, f"{addressing:#x} is not a CL_ADDRESS_ mode")
        if filtering not in _FILTER_BITS:
            raise ApiError(cl.INVALID_VALUE, f"{filtering:#x} is not a CL_FILTER_ mode")
        self.context = context
        self.normalized = normalized
        self.addressing = addressing
        self.filtering = filtering
        self.property_list: tuple[int, ...] = ()
        bits = normalized | _ADDRESSING_BITS[addressing] | _FILTER_BITS[filtering]
        self.argument = info.ulong(bits)


@handles("clCreateSampler")
def create_sampler(call: Call, context: ContextObject, *modes: int) -> int:
    return call.create(Sampler(context, *modes))


@handles("clCreateSamplerWithProperties")
def create_sampler_with_properties(call: Call, context: ContextObject, address: int) -> int:
    found, property_list = call.properties(address, cl.INVALID_VALUE)
    sampler = Sampler(
        context,
        found.pop(cl.SAMPLER_NORMALIZED_COORDS, 1),
        found.pop(cl.SAMPLER_ADDRESSING_MODE, cl.ADDRESS_CLAMP),
        found.pop(cl.SAMPLER_FILTER_MODE, cl.FILTER_NEAREST),
    )
    if found:
        raise ApiError(cl.INVALID_VALUE, f"the sampler property {min(found):#x} is not supported")
    sampler.property_list = property_list
    return call.create(sampler)


@handles("clGetSamplerInfo")
def get_sampler_info(call: Call, sampler: Sampler, name: int) -> bytes | None:
    return {
        cl.SAMPLER_REFERENCE_COUNT: info.references(sampler),
        cl.SAMPLER_CONTEXT: info.handle(sampler.context),
        cl.SAMPLER_NORMALIZED_COORDS: info.uint(sampler.normalized),
        cl.SAMPLER_ADDRESSING_MODE: info.uint(sampler.addressing),
        cl.SAMPLER_FILTER_MODE: info.uint(sampler.filtering),
        cl.SAMPLER_PROPERTIES: info.ulong(*sampler.property_list),
    }.get(name)
