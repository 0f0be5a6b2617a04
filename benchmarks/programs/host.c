/* host start | launches | faults MILLIONS REPEATS
 * Prints the time of its launches as JSON. */
#include <string.h>

#include "common.h"

static const char *SOURCE =
    "kernel void add(global int *out, global const int *in, int n)\n"
    "{ out[get_global_id(0)] = in[get_global_id(0)] + n; }\n"
    "kernel void faults(global int *out, global const int *in, int n)\n"
    "{ for (int k = 0; k < 1000; k++) out[get_global_id(0)] += in[n + k]; }\n";

static cl_mem filled(cl_context context, cl_command_queue queue, size_t count)
{
    cl_int status, one = 1;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * count, NULL, &status);
    require(status);
    require(clEnqueueFillBuffer(queue, buffer, &one, 4, 0, 4 * count, 0, NULL, NULL));
    return buffer;
}

int main(int count, char **words)
{
    const char *name = "add";
    size_t items = 16;
    int repeats = count == 2 && !strcmp(words[1], "launches") ? 10000 : 0;
    if (count == 4) {
        name = words[1];
        items = atol(words[2]) * 1000;
        repeats = atoi(words[3]);
    }
    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    require(clGetPlatformIDs(1, &platform, NULL));
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &status);
    require(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, &status);
    require(status);
    cl_mem out = filled(context, queue, items), in = filled(context, queue, 16);

    /* The tiny launches are timed after one that warms up, which is all that `start` does. */
    double start = now();
    for (int turn = count == 4 ? 0 : -1; turn < repeats; turn++) {
        cl_int n = 100 + turn;
        require(clSetKernelArg(kernel, 0, sizeof out, &out));
        require(clSetKernelArg(kernel, 1, sizeof in, &in));
        require(clSetKernelArg(kernel, 2, sizeof n, &n));
        require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
        if (turn < 0) {
            require(clFinish(queue));
            start = now();
        }
    }
    require(clFinish(queue));
    printf("{\"seconds\": %f}\n", now() - start);
    return 0;
}
