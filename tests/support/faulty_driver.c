// Intel's runtime (RUNTIME) with the fault that $FAULT names:
//   rejects, compiler-crashes   at each build
//   crashes, hangs, faults      at the second launch; after `faults` each clFinish fails, as on a GPU
//   small                       it can allocate no more than 16 MB at once
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static cl_icd_dispatch real;
static int launches;

static int has(const char *fault) { return getenv("FAULT") && !strcmp(getenv("FAULT"), fault); }

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
    if (has("compiler-crashes")) abort();
    return real.clBuildProgram(program, count, devices, has("rejects") ? "-Dulong=!" : options,
                               notify, data);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                     const size_t *size, const size_t *group, cl_uint count, const cl_event *waits,
                     cl_event *event) {
    if (++launches == 2 && has("crashes")) abort();
    if (launches == 2 && has("faults")) return CL_SUCCESS;
    return real.clEnqueueNDRangeKernel(queue, kernel, rank, offset, size, group, count, waits, event);
}

static cl_int finish(cl_command_queue queue) {
    while (launches >= 2 && has("hangs")) pause();
    return launches >= 2 && has("faults") ? CL_INVALID_COMMAND_QUEUE : real.clFinish(queue);
}

static cl_int describe(cl_device_id device, cl_device_info query, size_t size, void *value,
                       size_t *used) {
    cl_int status = real.clGetDeviceInfo(device, query, size, value, used);
    if (value && query == CL_DEVICE_MAX_MEM_ALLOC_SIZE && has("small")) *(cl_ulong *)value = 16 << 20;
    return status;
}

static cl_int platforms(cl_uint room, cl_platform_id *found, cl_uint *count) {
    void *(*look_up)(const char *) = dlsym(dlopen(RUNTIME, RTLD_LAZY), "clGetExtensionFunctionAddress");
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = look_up("clIcdGetPlatformIDsKHR");
    cl_int status = list(room, found, count);
    if (found && !status && !real.clFinish) {
        cl_icd_dispatch *table = *(cl_icd_dispatch **)*found;
        uintptr_t start = (uintptr_t)table & -4096ul;
        mprotect((void *)start, (uintptr_t)(table + 1) - start, PROT_READ | PROT_WRITE);
        real = *table;
        table->clBuildProgram = build;
        table->clEnqueueNDRangeKernel = launch;
        table->clFinish = finish;
        table->clGetDeviceInfo = describe;
    }
    return status;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platforms;
}
