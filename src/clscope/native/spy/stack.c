/* The program's call stack, as the shim would describe it to the device. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

/* The stack from `return_address` outwards. The caller frees it. */
char *describe_stack(void *return_address, size_t *size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, sites_prepare);
  Sites *sites = calloc(1, sizeof *sites);
  if (!sites) return NULL;
  site_identify(sites, return_address);
  *size = sites->length;
  return memmove(sites, sites->text, *size);
}
