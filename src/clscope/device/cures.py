"""What to do about each error code of the API, where the handler has nothing more exact to say."""

from clscope.native import constants as cl

_OF_HANDLES = "pass an object that was created without error, and has not been released"
_CURES = {
    cl.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST: "mend the command whose event failed first",
    cl.IMAGE_FORMAT_MISMATCH: "give both images one format, or convert the pixels in a kernel",
    cl.IMAGE_FORMAT_NOT_SUPPORTED: "choose a format that clGetSupportedImageFormats lists",
    cl.INVALID_ARG_INDEX: "number the arguments from 0, in the order of the kernel's parameters",
    cl.INVALID_ARG_SIZE: "pass the size of the parameter's type; for a buffer, sizeof(cl_mem)",
    cl.INVALID_ARG_VALUE: "pass a pointer to the value, or for a `local` parameter null and a size",
    cl.INVALID_BUFFER_SIZE: "ask for at least 1 byte, and at most CL_DEVICE_MAX_MEM_ALLOC_SIZE",
    cl.INVALID_COMMAND_QUEUE: _OF_HANDLES,
    cl.INVALID_CONTEXT: "create all the objects of a call in one context, which must still exist",
    cl.INVALID_EVENT_WAIT_LIST: "pass the events with their number, or null with 0",
    cl.INVALID_GLOBAL_WORK_SIZE: "give a size for each dimension, and skip a launch with no work",
    cl.INVALID_HOST_PTR: "pass `host_ptr` with CL_MEM_COPY_HOST_PTR or CL_MEM_USE_HOST_PTR only",
    cl.INVALID_IMAGE_SIZE: "keep each extent from 1 to the limit that clGetDeviceInfo gives for it",
    cl.INVALID_KERNEL: _OF_HANDLES,
    cl.INVALID_KERNEL_ARGS: "call clSetKernelArg for each argument before the launch",
    cl.INVALID_KERNEL_NAME: "pass the name of a `kernel` function that this build has",
    cl.INVALID_PROGRAM: _OF_HANDLES,
    cl.INVALID_PROGRAM_EXECUTABLE: "build the program first, and read its log if that fails",
    cl.INVALID_SAMPLER: _OF_HANDLES,
    cl.INVALID_WORK_DIMENSION: "pass 1, 2 or 3 for `work_dim`",
    cl.MEM_COPY_OVERLAP: "copy through a second buffer",
    cl.MISALIGNED_SUB_BUFFER_OFFSET: "start it at a multiple of CL_DEVICE_MEM_BASE_ADDR_ALIGN bits",
    cl.OUT_OF_RESOURCES: "use smaller work-groups, or less memory in each",
}


def general_cure(call: str, code: int) -> str:
    return _CURES.get(code, f"change what the message names, and test the code that {call} returns")
