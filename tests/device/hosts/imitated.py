"""A host that does the one thing that its first argument names, and prints how it went."""

import json
import sys
import warnings

import numpy as np
import pyopencl as cl

warnings.simplefilter("ignore")
(platform,) = cl.get_platforms()
(device,) = platform.get_devices()
context = cl.Context([device])
queue = cl.CommandQueue(context)


def outcome(action, *arguments):
    try:
        action(*arguments)
    except cl.Error as error:
        return cl.status_code.to_string(error.code)
    return "ok"


def buffer(size=4096):
    flags = cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(context, flags, hostbuf=np.zeros(size, np.uint8))


def kernel(source, options=""):
    return cl.Kernel(cl.Program(context, source).build(options), "k")


def launch(kernel, size, group, *arguments):
    kernel(queue, size, group, *arguments).wait()


def image(*shape):
    pixel = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    return cl.create_image(context, cl.mem_flags.READ_WRITE, pixel, shape)


def ask(*names):
    """Prints these attributes of the device, with null for a query that it does not know."""

    def answer(name):
        owner = platform if name.startswith("platform.") else device
        try:
            return getattr(owner, name.removeprefix("platform."))
        except cl.Error:
            return None

    return {name: answer(name) for name in names}


def types():
    def is_found(name):
        wanted = getattr(cl.device_type, name)
        has_context = outcome(lambda: cl.Context(dev_type=wanted)) == "ok"
        assert has_context == bool(platform.get_devices(wanted))
        return has_context

    return [name for name in ("CPU", "GPU", "ACCELERATOR", "DEFAULT", "ALL") if is_found(name)]


def limits():
    empty, tall = kernel("kernel void k() {}"), (1, 1, 128)
    private = kernel("kernel void k(global int *p) { int a[1 << 18]; a[p[0]] = 1; }")
    names = ", ".join(f"constant int *c{n}" for n in range(10))
    constants = kernel(f"kernel void k({names}) {{}}")
    large = kernel("typedef struct { char c[2048]; } S; kernel void k(S s) {}")
    return {
        "tall group": outcome(launch, empty, tall, tall),
        "chosen group": outcome(launch, empty, tall, None),
        # The shim may repeat a launch that succeeded without asking, but not one that failed.
        "private": [outcome(launch, private, (1,), (1,), buffer()) for _ in range(2)],
        "constants": outcome(launch, constants, (1,), (1,), *[buffer()] * 10),
        "arguments": outcome(launch, large, (1,), (1,), np.zeros(2048, np.uint8)),
        "sub-buffer": outcome(buffer().get_sub_region, 128, 128),
        "tall image": outcome(image, 1, 32768),
        "wide volume": outcome(image, 4096, 2, 2),
    }


def abilities():
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    flags = cl.svm_mem_flags
    fine = flags.READ_WRITE | flags.SVM_FINE_GRAIN_BUFFER
    query = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE

    def ragged():
        launch(kernel("kernel void k() {}", "-cl-std=CL2.0"), (10,), (4,))

    done = {
        "unordered": outcome(cl.CommandQueue, context, device, unordered),
        "coarse": outcome(cl.SVMAllocation, context, 64, 0, flags.READ_WRITE),
        "fine": outcome(cl.SVMAllocation, context, 64, 0, fine),
        "ragged": outcome(ragged),
        "sub-groups": outcome(kernel("kernel void k() {}").get_sub_group_info, device, query, [8]),
        "images": outcome(image, 2, 2),
    }
    return [name for name, result in done.items() if result == "ok"]


def widths():
    empty, info = kernel("kernel void k() {}"), cl.kernel_sub_group_info
    multiple = cl.kernel_work_group_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE
    return [
        empty.get_work_group_info(multiple, device),
        empty.get_sub_group_info(device, info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE, [256]),
        256 // empty.get_sub_group_info(device, info.SUB_GROUP_COUNT_FOR_NDRANGE, [256]),
    ]


def run(source):
    """Launches the kernel `k` with a buffer of one int."""
    launch(kernel(source), (1,), (1,), buffer(4))


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
