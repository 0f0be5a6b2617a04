"""The handlers of OpenCL's calls, a module for each kind of object or command."""

from clscope.device.api import (  # noqa: F401 (importing a module registers its handlers)
    absent,
    buffer,
    buffer_commands,
    context,
    event,
    host_memory,
    image,
    image_commands,
    kernel,
    kernel_queries,
    maps,
    memory,
    ndrange,
    platform,
    program,
    program_queries,
    queue,
    references,
    sampler,
    svm,
    svm_commands,
    usm,
)
from clscope.device.calls import HANDLERS

__all__ = ["HANDLERS"]
