/* What the messages mean. It speaks both the stateless protocol and those that have a handshake. */
#ifndef KERNVET_TOOLS_MCP_SESSION_H
#define KERNVET_TOOLS_MCP_SESSION_H

#include "tools/mcp/call.h"

#include <stdio.h>

/* Starts as all zeros but for the first two. */
typedef struct {
    FILE *output;
    char **verify_flags;
    bool initialized; /* by the handshake, after which a request need not name its version */
    bool takes_batches;
    Replies *gathering; /* where responses now go; NULL for straight to the output */
    Call *calls;        /* in the order they came */
} Session;

/* Takes one line, without its newline. */
void session_receive(Session *session, const char *line, size_t length);

/* For a line that was too long to keep. */
void session_refuse(Session *session, const char *reason);

/* Starts calls whose turn has come, and sends progress and results. */
void session_advance(Session *session);

/* Drops the calls that are left. */
void session_end(Session *session);

#endif
