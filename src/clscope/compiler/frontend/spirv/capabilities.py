"""The capabilities of SPIR-V, by their numbers in its specification."""

from collections.abc import Iterable

_SUPPORTED = {
    4: "Addresses", 5: "Linkage", 6: "Kernel", 7: "Vector16", 8: "Float16Buffer", 9: "Float16",
    10: "Float64", 11: "Int64", 12: "Int64Atomics", 13: "ImageBasic", 14: "ImageReadWrite",
    18: "Groups", 20: "LiteralSampler", 22: "Int16", 38: "GenericPointer", 39: "Int8",
    43: "Sampled1D", 44: "Image1D", 46: "SampledBuffer", 47: "ImageBuffer", 58: "SubgroupDispatch",
    61: "GroupNonUniform", 65: "GroupNonUniformShuffle", 66: "GroupNonUniformShuffleRelative",
    5568: "SubgroupShuffleINTEL", 5569: "SubgroupBufferBlockIOINTEL",
    5612: "AtomicFloat32MinMaxEXT", 5613: "AtomicFloat64MinMaxEXT",
    6033: "AtomicFloat32AddEXT", 6034: "AtomicFloat64AddEXT",
    # These only give hints.
    5629: "ExpectAssumeKHR", 5837: "FPFastMathModeINTEL", 5886: "UnstructuredLoopControlsINTEL",
    5888: "FPGALoopControlsINTEL", 5910: "MemoryAccessAliasingINTEL", 6094: "OptNoneINTEL",
    6089: "LongCompositesINTEL", 6169: "FPMaxErrorINTEL",
    # What these add is refused only in a kernel that is launched: a library's module has many.
    62: "GroupNonUniformVote", 63: "GroupNonUniformArithmetic", 64: "GroupNonUniformBallot",
    67: "GroupNonUniformClustered", 5844: "ArbitraryPrecisionIntegersINTEL",
    6025: "BitInstructions", 6400: "GroupUniformArithmeticKHR",
}  # fmt: skip
_OTHERS = {
    0: "Matrix", 1: "Shader", 15: "ImageMipmap", 17: "Pipes", 19: "DeviceEnqueue",
    59: "NamedBarrier", 60: "PipeStorage", 4464: "DenormPreserve", 4465: "DenormFlushToZero",
    4467: "RoundingModeRTE", 4468: "RoundingModeRTZ", 5570: "SubgroupImageBlockIOINTEL",
    5603: "FunctionPointersINTEL", 5606: "AsmINTEL", 5617: "VectorComputeINTEL",
    5817: "VariableLengthArrayINTEL", 6019: "DotProduct", 6022: "CooperativeMatrixKHR",
    6115: "BFloat16ConversionINTEL", 6141: "SplitBarrierINTEL",
}  # fmt: skip


def lacking(capabilities: Iterable[int]) -> list[str]:
    """The names of those that the device does not have."""
    return [_OTHERS.get(each, f"number {each}") for each in capabilities if each not in _SUPPORTED]
