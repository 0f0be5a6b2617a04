/* The entry points by which a loader finds the rest (cl_khr_icd). */
#include <string.h>

#include "shim.h"

EXPORTED int32_t clGetPlatformInfo(void *, uint32_t, uint64_t, void *, void *);

EXPORTED int32_t clIcdGetPlatformIDsKHR(uint32_t num_entries, void *platforms,
                                        void *num_platforms) {
  return clGetPlatformIDs(num_entries, platforms, num_platforms);
}

void *clGetExtensionFunctionAddress(const char *name) {
  if (!name) return NULL;
  if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return clIcdGetPlatformIDsKHR;
  if (strcmp(name, "clGetPlatformInfo") == 0) return clGetPlatformInfo; /* ocl-icd asks here */
  for (const NamedFunction *each = extension_functions; each->name; each++)
    if (strcmp(name, each->name) == 0) return each->address;
  return NULL;
}

void *clGetExtensionFunctionAddressForPlatform(void *platform, const char *name) {
  return platform == &platform_slot ? clGetExtensionFunctionAddress(name) : NULL;
}
