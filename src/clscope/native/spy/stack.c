/* The program's call stack, as the shim would describe it to the device. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

static pthread_key_t own_sites;

static void prepare(void) {
  sites_prepare();
  pthread_key_create(&own_sites, free);
}

static void prepare_once(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
}

uint64_t identify_stack(void *return_address, const char **text, size_t *size) {
  prepare_once();
  Sites *sites = pthread_getspecific(own_sites);
  if (!sites) pthread_setspecific(own_sites, sites = calloc(1, sizeof *sites));
  uint64_t hash = sites ? site_identify(sites, return_address) : 0;
  *text = sites ? sites->text : "";
  *size = sites ? sites->length : 0;
  return hash;
}

char *describe_stack(void *return_address, size_t *size) {
  prepare_once();
  Sites *sites = calloc(1, sizeof *sites);
  if (!sites) return NULL;
  site_identify(sites, return_address);
  *size = sites->length;
  return memmove(sites, sites->text, *size);
}
