/* The entry points by which a loader finds the rest (cl_khr_icd). */
#include <string.h>

#include "shim.h"

EXPORTED int32_t clGetPlatformInfo(void *, uint32_t, uint64_t, void *, void *);
EXPORTED int32_t clGetKernelSubGroupInfoKHR(void *, void *, uint32_t, uint64_t, void *, uint64_t,
                                            void *, void *);
EXPORTED int32_t clGetKernelSuggestedLocalWorkSizeKHR(void *, void *, uint32_t, void *, void *,
                                                      void *);

EXPORTED int32_t clIcdGetPlatformIDsKHR(uint32_t num_entries, void *platforms,
                                        void *num_platforms) {
  return clGetPlatformIDs(num_entries, platforms, num_platforms);
}

void *clGetExtensionFunctionAddress(const char *name) {
  static const struct {
    const char *name;
    void *address;
  } functions[] = {
      {"clIcdGetPlatformIDsKHR", clIcdGetPlatformIDsKHR},
      {"clGetKernelSubGroupInfoKHR", clGetKernelSubGroupInfoKHR},
      {"clGetKernelSuggestedLocalWorkSizeKHR", clGetKernelSuggestedLocalWorkSizeKHR},
      {"clGetPlatformInfo", clGetPlatformInfo}, /* ocl-icd looks for it here */
  };
  for (size_t i = 0; name && i < sizeof functions / sizeof *functions; i++)
    if (strcmp(name, functions[i].name) == 0) return functions[i].address;
  return NULL;
}

void *clGetExtensionFunctionAddressForPlatform(void *platform, const char *name) {
  return platform == &platform_slot ? clGetExtensionFunctionAddress(name) : NULL;
}
