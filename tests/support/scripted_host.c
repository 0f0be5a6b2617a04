// A host that does what its arguments say, in order. The first is the kernels' file; then:
//   KERNEL      launch it and wait          start KERNEL  launch it and go on
//   say TEXT    print a line                echo          copy a line of stdin to stdout
//   exit N      exit with that status       abort         die by SIGABRT
//   pause       wait for a signal           pid           print its process id
//   bad-call    make a call that fails      build OPTIONS build again, ignoring the result
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 64, FAILED = 9 };

static char text[1 << 16];

static cl_program build(cl_context context, const char *options, cl_int *status) {
    cl_program program = clCreateProgramWithSource(context, 1, &(const char *){text}, NULL, NULL);
    *status = clBuildProgram(program, 0, NULL, options, NULL, NULL);
    return program;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    FILE *file = fopen(argv[1], "r");
    if (!file || !fread(text, 1, sizeof text - 1, file)) return FAILED;

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL)) return FAILED;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return FAILED;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = build(context, "", &status);
    if (status) return FAILED;

    for (char **step = argv + 2; *step; step++) {
        char line[256];
        if (!strcmp(*step, "say")) puts(*++step);
        else if (!strcmp(*step, "echo")) fputs(fgets(line, sizeof line, stdin), stdout);
        else if (!strcmp(*step, "exit")) exit(atoi(*++step));
        else if (!strcmp(*step, "abort")) abort();
        else if (!strcmp(*step, "pause")) pause();
        else if (!strcmp(*step, "pid")) printf("%d\n", getpid());
        else if (!strcmp(*step, "bad-call")) clCreateBuffer(context, 0, 0, NULL, NULL);
        else if (!strcmp(*step, "build")) build(context, *++step, &status);
        else {
            int waits = strcmp(*step, "start") != 0;
            cl_kernel kernel = clCreateKernel(program, waits ? *step : *++step, NULL);
            int zeros[COUNT] = {0};
            size_t size = COUNT;
            cl_mem data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
            clSetKernelArg(kernel, 0, sizeof data, &data);
            status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL);
            if (status || (waits ? clFinish(queue) : clFlush(queue))) return FAILED;
        }
    }
    return 0;
}
