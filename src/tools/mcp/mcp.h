/*
 * `kernvet mcp` lets a coding agent call kernvet as a set of tools, by the Model Context Protocol:
 * JSON-RPC messages, one to a line, on standard input and output.
 *
 * A request passes through the files in turn. server.c splits the input into lines, session.c
 * answers the protocol's own methods and queues calls, tools.c turns a call into a command line,
 * call.c runs that as a child process, and answer.c puts the child's result into a few lines for
 * the model. There is one thread, which polls the children between messages, so a call can report
 * progress and be cancelled.
 */
#ifndef KERNVET_TOOLS_MCP_MCP_H
#define KERNVET_TOOLS_MCP_MCP_H

#include "base/error.h"

/*
 * Serves until the input ends or a signal says to stop. `verify_flags` are added to every
 * verification, and end with NULL. False if a stream failed.
 */
bool mcp_serve(char **verify_flags, Error *error);

#endif
