/* The Model Context Protocol on standard input and output. docs/mcp.md describes the tools. */
#ifndef KERNVET_TOOLS_MCP_SERVER_H
#define KERNVET_TOOLS_MCP_SERVER_H

#include "base/error.h"

/*
 * Serves until the input ends or a signal says to stop. `verify_flags` are added to every
 * verification, and end with NULL. False if a stream failed.
 */
bool mcp_serve(char **verify_flags, Error *error);

#endif
