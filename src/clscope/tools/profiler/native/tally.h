/* A tally is an array of 64-bit counters that an instrumented kernel adds to: see ../tally. */
#pragma once
#include "profiler_abi.h"

extern cs_entry *cs_tallied; /* The instrumented kernel's entry. */

/* Gives the worker its words, all zero, and `extra` bytes after them. */
void cs_join_tally(cs_worker *w, size_t extra);
