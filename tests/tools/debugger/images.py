"""images.py formats|kinds: launches kernels that store each pixel as `read_image` gives it."""

import sys

import numpy as np
import pyopencl as cl

context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
random = np.random.default_rng(1)
FLAGS = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
TYPES = cl.mem_object_type


def launch(parameters, images, body):
    source = f"kernel void look({', '.join(parameters)})\n{{\n{body}\nreturn;\n}}"
    cl.Program(context, source).build("-cl-std=CL2.0").look(queue, (1,), (1,), *images)
    queue.finish()


def formats():
    """One launch has an image of 3 x 2 pixels in each format. `seenN` is what `imageN` holds."""
    parameters, images, body = [], [], ""
    for n, format in enumerate(cl.get_supported_image_formats(context, FLAGS & 7, TYPES.IMAGE2D)):
        name = cl.channel_type.to_string(format.channel_data_type, "%d")
        suffix, lane = {"SIGN": ("i", "int"), "UNSI": ("ui", "uint")}.get(name[:4], ("f", "float"))
        is_depth = format.channel_order == 0x10BD
        data = random.integers(0, 256, 3 * 2 * 16, np.uint8)
        images.append(cl.create_image(context, FLAGS, format, (3, 2), hostbuf=data))
        parameters.append(f"image2d{'_depth' if is_depth else ''}_t image{n}")
        body += f"{lane}{'' if is_depth else 4} seen{n}[2][3]; for (int i = 0; i < 6; i++) "
        body += f"seen{n}[i / 3][i % 3] = read_image{suffix}(image{n}, (int2)(i % 3, i / 3));\n"
    launch(parameters, images, body)


def kinds():
    """Pixel N of each image, in the order of memory, is N. Rows and slices have padding."""
    format = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNSIGNED_INT8)
    padded = np.full((2, 4, 8), 255, np.uint8)
    padded[:, :3, :4] = np.arange(24).reshape(2, 3, 4)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR

    def image(shape, pitches=None, **more):
        return cl.create_image(context, flags, format, shape, pitches, padded.copy(), **more)

    buffer = cl.Buffer(context, FLAGS, hostbuf=np.arange(4, dtype=np.uint8))
    description = cl.ImageDescriptor()
    description.image_type, description.shape = TYPES.IMAGE1D_ARRAY, (4, 0, 0)
    description.array_size, description.pitches = 3, (8, 8)
    lines = cl.Image(context, flags, format, desc=description, hostbuf=padded.copy())
    images = {
        "image1d_t line": image((4,)),
        "image1d_buffer_t backed": cl.create_image(context, 0, format, (4,), buffer=buffer),
        "image1d_array_t lines": lines,
        "image2d_t plane": image((4, 3), (8,)),
        "image2d_array_t planes": image((4, 3, 2), (8, 32), is_array=True),
        "image3d_t volume": image((4, 3, 2), (8, 32)),
        "write_only image2d_t out": cl.create_image(
            context, cl.mem_flags.WRITE_ONLY, format, (2048, 2048)
        ),
    }
    launch(images, images.values(), "int2 at = (int2)(3, 1); write_imageui(out, at, 77);")


{"formats": formats, "kinds": kinds}[sys.argv[1]]()
