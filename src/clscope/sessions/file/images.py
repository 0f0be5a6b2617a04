"""The names that sessions have for image formats and samplers, and OpenCL's numbers for them."""

from clscope.native import constants as cl

ORDERS = {
    "R": (cl.R, "r"),
    "A": (cl.A, "a"),
    "RG": (cl.RG, "rg"),
    "RA": (cl.RA, "ra"),
    "RGB": (cl.RGB, "rgb"),
    "RGBA": (cl.RGBA, "rgba"),
    "BGRA": (cl.BGRA, "bgra"),
    "ARGB": (cl.ARGB, "argb"),
    "ABGR": (cl.ABGR, "abgr"),
    "intensity": (cl.INTENSITY, "r"),
    "luminance": (cl.LUMINANCE, "r"),
    "depth": (cl.DEPTH, "r"),
    "sRGBA": (cl.sRGBA, "rgba"),
    "sBGRA": (cl.sBGRA, "bgra"),
}
"""Each channel order's constant, and its channels in the order of memory."""

CHANNEL_TYPES = {
    "unorm-int8": (cl.UNORM_INT8, "uchar"),
    "unorm-int16": (cl.UNORM_INT16, "ushort"),
    "snorm-int8": (cl.SNORM_INT8, "char"),
    "snorm-int16": (cl.SNORM_INT16, "short"),
    "unsigned-int8": (cl.UNSIGNED_INT8, "uchar"),
    "unsigned-int16": (cl.UNSIGNED_INT16, "ushort"),
    "unsigned-int32": (cl.UNSIGNED_INT32, "uint"),
    "signed-int8": (cl.SIGNED_INT8, "char"),
    "signed-int16": (cl.SIGNED_INT16, "short"),
    "signed-int32": (cl.SIGNED_INT32, "int"),
    "half-float": (cl.HALF_FLOAT, "half"),
    "float": (cl.FLOAT, "float"),
    "unorm-short-565": (cl.UNORM_SHORT_565, "ushort"),
    "unorm-short-555": (cl.UNORM_SHORT_555, "ushort"),
    "unorm-int-101010": (cl.UNORM_INT_101010, "uint"),
    "unorm-int-101010-2": (cl.UNORM_INT_101010_2, "uint"),
}
"""Each channel type's constant, and the OpenCL type that stores a channel."""
PACKED = tuple(CHANNEL_TYPES)[-4:]
"""The channel types in which one number holds a whole pixel."""

KINDS = {
    "image1d_t": (cl.MEM_OBJECT_IMAGE1D, ("width",)),
    "image1d_buffer_t": (cl.MEM_OBJECT_IMAGE1D_BUFFER, ("width",)),
    "image1d_array_t": (cl.MEM_OBJECT_IMAGE1D_ARRAY, ("layers", "width")),
    "image2d_t": (cl.MEM_OBJECT_IMAGE2D, ("height", "width")),
    "image2d_depth_t": (cl.MEM_OBJECT_IMAGE2D, ("height", "width")),
    "image2d_array_t": (cl.MEM_OBJECT_IMAGE2D_ARRAY, ("layers", "height", "width")),
    "image2d_array_depth_t": (cl.MEM_OBJECT_IMAGE2D_ARRAY, ("layers", "height", "width")),
    "image3d_t": (cl.MEM_OBJECT_IMAGE3D, ("depth", "height", "width")),
}
"""Each image type's constant, and the names of its extents, slowest-varying first."""

ADDRESSING = ("none", "clamp-to-edge", "clamp", "repeat", "mirrored-repeat")
FILTERS = ("nearest", "linear")
"""Both are in the order of OpenCL's numbers."""
