"""Optional parts of OpenCL that the device reports as absent, and their calls' error codes."""

from clscope.device.calls import Call, handles
from clscope.device.mistakes import ApiError
from clscope.native import constants as cl

_ABSENT = {
    "pipes": {"clCreatePipe": cl.INVALID_OPERATION, "clGetPipeInfo": cl.INVALID_MEM_OBJECT},
    "native kernels": {"clEnqueueNativeKernel": cl.INVALID_OPERATION},
    "built-in kernels": {"clCreateProgramWithBuiltInKernels": cl.INVALID_VALUE},
    "device-side queues": {"clSetDefaultDeviceCommandQueue": cl.INVALID_OPERATION},
    "program release callbacks": {"clSetProgramReleaseCallback": cl.INVALID_OPERATION},
    "sub-devices": {
        "clCreateSubDevices": cl.INVALID_VALUE,
        "clCreateSubDevicesEXT": cl.INVALID_VALUE,
    },
    "sharing with OpenGL": {
        "clCreateFromGLBuffer": cl.INVALID_CONTEXT,
        "clCreateFromGLTexture": cl.INVALID_CONTEXT,
        "clCreateFromGLTexture2D": cl.INVALID_CONTEXT,
        "clCreateFromGLTexture3D": cl.INVALID_CONTEXT,
        "clCreateFromGLRenderbuffer": cl.INVALID_CONTEXT,
        "clCreateEventFromGLsyncKHR": cl.INVALID_CONTEXT,
        "clEnqueueAcquireGLObjects": cl.INVALID_CONTEXT,
        "clEnqueueReleaseGLObjects": cl.INVALID_CONTEXT,
        "clGetGLObjectInfo": cl.INVALID_GL_OBJECT,
        "clGetGLTextureInfo": cl.INVALID_GL_OBJECT,
        "clGetGLContextInfoKHR": cl.INVALID_OPERATION,
    },
    "functions newer than OpenCL 3.1, or those for Direct3D": {
        "clUnknownFunction": cl.INVALID_OPERATION
    },
    "sharing with EGL": {
        "clCreateFromEGLImageKHR": cl.INVALID_OPERATION,
        "clCreateEventFromEGLSyncKHR": cl.INVALID_OPERATION,
        "clEnqueueAcquireEGLObjectsKHR": cl.INVALID_OPERATION,
        "clEnqueueReleaseEGLObjectsKHR": cl.INVALID_OPERATION,
    },
}
_REFUSALS = {name: (code, what) for what, calls in _ABSENT.items() for name, code in calls.items()}


@handles(*_REFUSALS)
def refuse(call: Call, *arguments: object) -> None:
    code, what = _REFUSALS[call.name]
    raise ApiError(code, f"this device does not support {what}")
