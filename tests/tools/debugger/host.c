/* host FILE OPTIONS [KERNEL GLOBAL LOCAL]...
 *
 * Launches each kernel on one buffer, which holds 0, 1, 2... and has an int for each work-item of
 * the first launch, and prints its sum. Sizes are X or XxY. In place of a launch, `ask` echoes a
 * line of input, and `fail` exits with status 7. */
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words)
{
    static char text[1 << 16];
    const char *source = text;
    fread(text, 1, sizeof text - 1, fopen(words[1], "r"));
    setvbuf(stdout, NULL, _IOLBF, 0);

    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, words[2], NULL, NULL))
        return 4;

    cl_mem buffer = NULL;
    int *data = NULL;
    size_t size = 0;
    for (int at = 3; at < count; at++) {
        if (!strcmp(words[at], "fail"))
            return 7;
        if (!strcmp(words[at], "ask")) {
            char line[100] = "";
            puts("asking");
            printf("heard %s", fgets(line, sizeof line, stdin) ? line : "nothing\n");
            continue;
        }
        size_t global[2] = {1, 1}, local[2] = {1, 1};
        cl_kernel kernel = clCreateKernel(program, words[at], NULL);
        int dimensions = sscanf(words[++at], "%zux%zu", &global[0], &global[1]);
        sscanf(words[++at], "%zux%zu", &local[0], &local[1]);
        if (!buffer) {
            size = global[0] * global[1];
            data = malloc(size * sizeof *data);
            for (size_t i = 0; i < size; i++)
                data[i] = i;
            buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size * sizeof *data, data, NULL);
        }
        clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
        clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL);
        clFlush(queue);
    }
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size * sizeof *data, data, 0, NULL, NULL);
    long sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += data[i];
    printf("sum %ld\n", sum);
    return 0;
}
