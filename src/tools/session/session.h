/*
 * A session lends virtual GPUs to the user's own Python program. Each of its processes that imports
 * PyTorch connects to the session's socket, and is given a device of its own, so workers and
 * children need no arrangements. python/kernvet/session is the other side.
 *
 * A process may claim what its device has found so far, as a test runner does after each test. It
 * then answers for that, and its device works again. What nobody claims is collected when the
 * process ends, however it ends, and decides the exit code: no finding can get lost.
 */
#ifndef KERNVET_TOOLS_SESSION_SESSION_H
#define KERNVET_TOOLS_SESSION_SESSION_H

#include "run/build/python.h"
#include "run/call/virtual.h"
#include "tools/session/tally.h"

typedef struct {
    int channel;
    VirtualGpu gpu;
    Error lack; /* the first that the process itself has told of, since its last claim */
} Client;

/* The caller sets the first three fields. */
typedef struct {
    Arena *arena;
    ControlRequest device; /* as for CONTROL_CONFIGURE */
    Tally tally;
    const char *folder;
    int listener;
    Client *clients;
    size_t client_count;
} Session;

/* `settings` become the variables that the program needs, as NAME=VALUE. */
bool session_open(Session *session, const Python *python, Words *settings, Error *error);

/* Answers what is asked within a moment. True if `other`, a descriptor or -1, can be read. */
bool session_serve(Session *session, int other);

/* Collects the last findings. */
void session_close(Session *session);

/* A message is a length of four bytes, and that much JSON. This takes the reference. */
void session_send(int channel, json_t *message);

#endif
