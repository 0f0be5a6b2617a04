/* steps KERNEL_FILE
 * Runs three algorithms that take many small steps, and checks their results. Prints as JSON the
 * microseconds that each took for a launch, with all the calls around that, after a warm-up. */
#include "common.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))
#define OK(call) REQUIRE((call) == CL_SUCCESS)
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof value, &value))

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static long launches;

static void fail(const char *condition)
{
    fprintf(stderr, "not true: %s\n", condition);
    exit(3);
}

static cl_mem buffer(size_t size)
{
    return clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
}

static void launch(cl_kernel kernel, size_t x, size_t y, cl_event *event)
{
    size_t size[] = {x, y};
    OK(clEnqueueNDRangeKernel(queue, kernel, y ? 2 : 1, NULL, size, NULL, 0, NULL, event));
    launches++;
}

/* A bitonic sort, in place. The host waits only for the result. */
static void sort(int repeats)
{
    enum { N = 512 };
    cl_kernel kernel = clCreateKernel(program, "compare_and_swap", NULL);
    cl_mem keys = buffer(4 * N);
    SET(kernel, 0, keys);
    for (int values[N]; repeats--;) {
        for (int i = 0; i < N; i++)
            values[i] = (i * 37 + repeats) % N;
        OK(clEnqueueWriteBuffer(queue, keys, CL_FALSE, 0, sizeof values, values, 0, NULL, NULL));
        for (int run = 2; run <= N; run *= 2) {
            for (int distance = run / 2; distance; distance /= 2) {
                SET(kernel, 1, run);
                SET(kernel, 2, distance);
                launch(kernel, N / 2, 0, NULL);
            }
        }
        OK(clEnqueueReadBuffer(queue, keys, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
        for (int i = 0; i < N; i++)
            REQUIRE(values[i] == i);
    }
}

/* An LU factorisation: two kernels whose sizes shrink, and a read of each pivot. */
static void factorise(int repeats)
{
    enum { N = 32 };
    cl_kernel scale = clCreateKernel(program, "scale_column", NULL);
    cl_kernel eliminate = clCreateKernel(program, "eliminate", NULL);
    cl_mem matrix = buffer(4 * N * N);
    float values[N * N], pivot;
    for (int i = 0; i < N * N; i++)
        values[i] = 1 + (i / N < i % N ? i / N : i % N); /* All its pivots are 1. */
    for (int n = N; repeats--;) {
        OK(clEnqueueWriteBuffer(queue, matrix, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
        for (int k = 0; k < N - 1; k++) {
            OK(clEnqueueReadBuffer(queue, matrix, CL_TRUE, 4 * (k * N + k), 4, &pivot, 0, 0, 0));
            REQUIRE(pivot == 1);
            SET(scale, 0, matrix);
            SET(scale, 1, n);
            SET(scale, 2, k);
            SET(scale, 3, pivot);
            launch(scale, N - k - 1, 0, NULL);
            SET(eliminate, 0, matrix);
            SET(eliminate, 1, n);
            SET(eliminate, 2, k);
            launch(eliminate, N - k - 1, N - k - 1, NULL);
        }
    }
}

/* Two buffers that swap, with a write, a fill, a wait for an event and a read at each step. The
 * buffers are larger than they need be, so they are never wholly initialized. */
static void relax(int repeats)
{
    enum { N = 128 };
    cl_kernel kernel = clCreateKernel(program, "smooth", NULL);
    cl_mem fields[] = {buffer(8 * N), buffer(8 * N)}, changes = buffer(4), source = buffer(4);
    int zero = 0, changed;
    OK(clEnqueueFillBuffer(queue, fields[0], &zero, 4, 0, 4 * N, 0, NULL, NULL));
    SET(kernel, 2, changes);
    SET(kernel, 3, source);
    for (int step = 1; step <= 50 * repeats; step++) {
        cl_event event;
        OK(clEnqueueWriteBuffer(queue, source, CL_FALSE, 0, 4, &step, 0, NULL, NULL));
        OK(clEnqueueFillBuffer(queue, changes, &zero, 4, 0, 4, 0, NULL, NULL));
        SET(kernel, 0, fields[1 - step % 2]);
        SET(kernel, 1, fields[step % 2]);
        launch(kernel, N, 0, &event);
        OK(clWaitForEvents(1, &event));
        OK(clReleaseEvent(event));
        OK(clEnqueueReadBuffer(queue, changes, CL_FALSE, 0, 4, &changed, 0, NULL, NULL));
        OK(clFinish(queue));
        REQUIRE(changed > 0);
    }
}

static double microseconds_a_launch(void (*algorithm)(int))
{
    algorithm(10);
    OK(clFinish(queue));
    launches = 0;
    double start = now();
    algorithm(100);
    OK(clFinish(queue));
    return 1e6 * (now() - start) / launches;
}

int main(int count, char **words)
{
    static char text[8192];
    const char *source = text;
    FILE *file = count == 2 ? fopen(words[1], "r") : NULL;
    REQUIRE(file && fread(text, 1, sizeof text - 1, file));
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    printf("{\"sort\": %f, ", microseconds_a_launch(sort));
    printf("\"factorise\": %f, ", microseconds_a_launch(factorise));
    printf("\"relax\": %f}\n", microseconds_a_launch(relax));
    return 0;
}
