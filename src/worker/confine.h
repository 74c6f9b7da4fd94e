/* What a worker does to itself before it loads a candidate. */
#ifndef KERNVET_WORKER_CONFINE_H
#define KERNVET_WORKER_CONFINE_H

#include "base/error.h"

#include <stddef.h>

/*
 * Keeps every descendant in this process group, so that killing the group leaves nothing running,
 * and bounds what they can print.
 */
bool confine_process(size_t max_file_bytes, Error *error);

#endif
