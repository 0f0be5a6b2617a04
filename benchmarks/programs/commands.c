/* commands COUNT QUEUES
 * Enqueues fills, launches and copies that only events order, on one in-order queue or on two
 * out-of-order ones. The host never waits until the end, so nothing tells the check of the host's
 * side that it may forget a command. Prints the time as JSON. */
#include "common.h"

enum { ITEMS = 64, BYTES = 4 * ITEMS };

static const char *SOURCE = "kernel void increment(global int *p) { p[get_global_id(0)] += 1; }\n";

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    long commands = atol(words[1]);
    int queue_count = atoi(words[2]) == 1 ? 1 : 2;

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    require(clGetPlatformIDs(1, &platform, NULL));
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    cl_queue_properties any_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue queues[2];
    for (int n = 0; n < queue_count; n++) {
        queues[n] = clCreateCommandQueueWithProperties(context, device,
                                                       queue_count == 1 ? NULL : any_order, &status);
        require(status);
    }
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &status);
    require(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "increment", &status);
    cl_mem work = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, &status);
    cl_mem kept = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, &status);
    require(clSetKernelArg(kernel, 0, sizeof work, &work));

    double start = now();
    cl_event last = NULL;
    for (long n = 0; n < commands; n++) {
        cl_command_queue queue = queues[n % queue_count];
        cl_event next, *list = last ? &last : NULL;
        cl_uint waits = last ? 1 : 0;
        cl_int value = (cl_int)n;
        size_t items = ITEMS;
        if (n % 3 == 0)
            require(clEnqueueFillBuffer(queue, work, &value, 4, 0, BYTES, waits, list, &next));
        else if (n % 3 == 1)
            require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, waits, list, &next));
        else
            require(clEnqueueCopyBuffer(queue, work, kept, 0, 0, BYTES, waits, list, &next));
        require(clFlush(queue));
        if (last)
            require(clReleaseEvent(last));
        last = next;
    }
    require(clWaitForEvents(1, &last));
    printf("{\"seconds\": %f}\n", now() - start);
    return 0;
}
