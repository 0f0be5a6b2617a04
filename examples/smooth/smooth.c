// An ordinary OpenCL program. In this folder, try:
//   cc -g smooth.c -o smooth -lOpenCL && clscope check -- ./smooth
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1024 };

static void require(cl_int status, const char *step) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with error %d\n", step, status);
        exit(3);
    }
}

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "smooth.cl";
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    if (!file || !fread(text, 1, sizeof text - 1, file)) {
        perror(path);
        return 3;
    }
    fclose(file);

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    require(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    require(status, "creating a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    require(status, "creating a queue");
    cl_program program = clCreateProgramWithSource(context, 1, &(const char *){text}, NULL, NULL);
    require(clBuildProgram(program, 1, &device, "", NULL, NULL), "building");
    cl_kernel kernel = clCreateKernel(program, "smooth", &status);
    require(status, "creating the kernel");

    float signal[COUNT], smoothed[COUNT];
    for (int i = 0; i < COUNT; i++) signal[i] = i;
    cl_mem_flags input = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    cl_mem source = clCreateBuffer(context, input, sizeof signal, signal, NULL);
    cl_mem target = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof smoothed, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof source, &source);
    clSetKernelArg(kernel, 1, sizeof target, &target);
    clSetKernelArg(kernel, 2, sizeof(cl_int), &(cl_int){COUNT});

    size_t global = COUNT, local = 64;
    status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL);
    require(status, "launching");
    status = clEnqueueReadBuffer(queue, target, CL_TRUE, 0, sizeof smoothed, smoothed, 0, NULL, NULL);
    require(status, "reading the result");
    printf("smoothed[100] = %.1f\n", smoothed[100]);

    clReleaseMemObject(source);
    clReleaseMemObject(target);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
