"""Which formats and samplers the specification allows each image function."""

from enum import IntEnum

from clscope.compiler.builtins.pixels import CHANNEL_TYPES

FIRST_CHANNEL_TYPE = min(CHANNEL_TYPES)


class SamplerBits(IntEnum):
    """The `CLK_` constants."""

    NORMALIZED = 1
    ADDRESS_REPEAT = 6
    ADDRESS_MIRRORED_REPEAT = 8
    ADDRESSING = 0xE
    FILTER_LINEAR = 0x20


def suffix_of(function: str) -> str:
    """Of a name such as `read_imageui`."""
    return function.partition("_image")[2]


def suffixes_for(channel_type: int) -> tuple[str, ...]:
    """Those of the functions that may read and write an image of this type; the usual one first."""
    name = CHANNEL_TYPES[channel_type]
    if "SIGNED_INT" in name:
        return ("ui",) if name.startswith("UN") else ("i",)
    return ("f",) if name == "FLOAT" else ("f", "h")


def fitting_types(function: str) -> int:
    """A bit for each channel type that the function takes, counted from `FIRST_CHANNEL_TYPE`."""
    fitting = (code for code in CHANNEL_TYPES if suffix_of(function) in suffixes_for(code))
    return sum(1 << code - FIRST_CHANNEL_TYPE for code in fitting)
