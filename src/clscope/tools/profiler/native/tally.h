/* A tally is an array of words that a special form of a kernel adds to: see ../tally. */
#pragma once
#include "profiler_abi.h"

extern cs_entry *cs_tallied;

/* Gives the worker its words, all zero, and `extra` bytes after them. */
void cs_join_tally(cs_worker *w, size_t extra);
