/* A layer for the loader that stands between the program and clCreateBuffer. */
#include <CL/cl_layer.h>
#include <stdio.h>

static cl_icd_dispatch overrides;
static const cl_icd_dispatch *below;

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *contents,
                            cl_int *status) {
  cl_mem buffer = below->clCreateBuffer(context, flags, size, contents, status);
  fputs("the layer saw clCreateBuffer\n", stderr);
  return buffer;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
  if (size) *size = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint slots, const cl_icd_dispatch *target, cl_uint *own_slots,
                   const cl_icd_dispatch **own) {
  below = target;
  overrides.clCreateBuffer = create_buffer;
  *own = &overrides;
  *own_slots = sizeof overrides / sizeof(void *);
  return CL_SUCCESS;
}
