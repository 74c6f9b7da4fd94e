/*
 * Confined processes that are forked from a nursery, which has done their slow start once.
 *
 * A nursery holds no secret and runs nobody's code: it only receives a socket, and forks a keeper
 * for it. The keeper reads the request there, forks the child, and stands in for its parent. So no
 * request is left in the memory that later children inherit. Whoever holds a nursery's channel can
 * have a process with any rights, so no confined process may get it.
 */
#ifndef KERNVET_RUN_SANDBOX_BIRTH_H
#define KERNVET_RUN_SANDBOX_BIRTH_H

#include "base/process.h"
#include "run/sandbox/confinement.h"

/* Like process_start. False if the nursery does not serve, and the program is to start as usual. */
bool birth_request(int nursery, Process *process, const ProcessOptions *options,
                   const Confinement *confinement);

/*
 * Serves a nursery's channel, and exits once that is closed. It returns only in a child, confined
 * and with no descriptor but its own, and gives its arguments and environment.
 */
ProcessOptions birth_serve(int channel);

#endif
