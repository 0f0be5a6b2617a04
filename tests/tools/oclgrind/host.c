/* Each argument names a thing to do with one buffer of four ints. */
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *source = "kernel void add(global int *a, int n) {\n"
                            "  a[get_global_id(0)] += n;\n"
                            "}\n";

static void notify(const char *text, const void *private, size_t size, void *name)
{
    printf("%s%.*s\n", name ? (char *)name : "", (int)(strstr(text, "SIZE") - text), text);
}

static void show(cl_device_id device, cl_device_info name)
{
    cl_ulong value = 0;
    clGetDeviceInfo(device, name, sizeof value, &value, NULL);
    printf("%lu\n", (unsigned long)value);
}

int main(int count, char **words)
{
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, notify, getenv("USER_DATA"), NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    const char *strings[] = {getenv("PREAMBLE") ? getenv("PREAMBLE") : "", source};
    cl_program program = clCreateProgramWithSource(context, 2, strings, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "add", NULL);
    int data[4] = {0}, one = 1;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof one, &one);
    void *mapped = NULL;
    size_t offset = 0;

    for (char **word = words + 1; *word; word++) {
        size_t items = atoi(*word), group = 1;
        if (items) {
            clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &items, &group, 0, NULL, NULL);
            clFinish(queue);
        } else if (!strncmp(*word, "map", 3)) {
            cl_map_flags flags = strstr(*word, "write") ? CL_MAP_WRITE : CL_MAP_READ;
            size_t start = strstr(*word, "end") ? 8 : 0;
            mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, start, 8, 0, NULL, NULL,
                                        NULL);
        } else if (!strcmp(*word, "offset")) {
            offset = 1;
        } else if (!strcmp(*word, "echo")) {
            char line[80];
            fputs(fgets(line, sizeof line, stdin) ? line : "nothing\n", stdout);
        } else if (!strcmp(*word, "unmap")) {
            clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL);
        } else if (!strcmp(*word, "print")) {
            clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL);
            printf("%d %d %d %d\n", data[0], data[1], data[2], data[3]);
        } else if (!strcmp(*word, "mistake")) {
            clCreateBuffer(context, 0, 0, NULL, NULL);
        } else if (!strcmp(*word, "limits")) {
            show(device, CL_DEVICE_MAX_COMPUTE_UNITS);
            show(device, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE);
            show(device, CL_DEVICE_GLOBAL_MEM_SIZE);
            show(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
            show(device, CL_DEVICE_LOCAL_MEM_SIZE);
            show(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
        } else if (!strcmp(*word, "die")) {
            raise(SIGTERM);
        } else if (!strcmp(*word, "fail")) {
            return 7;
        }
    }
    return 0;
}
