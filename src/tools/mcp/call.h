/* One call of a tool: kernvet itself as a child, in a temporary folder of its own. */
#ifndef KERNVET_TOOLS_MCP_CALL_H
#define KERNVET_TOOLS_MCP_CALL_H

#include "base/process.h"
#include "tools/mcp/tools.h"

typedef struct Call Call;
typedef struct Replies Replies;

/* Starts as all zeros but for the request, which it holds a reference to, and the tool. */
struct Call {
    Call *next;
    json_t *request;
    Tool tool;
    Replies *replies; /* of the batch that it came in, or NULL; the session's to free */
    Arena arena;
    const char *folder;
    Process process;
    size_t checks_done; /* as last reported */
    unsigned reports;   /* since then */
    double reported_at;
};

bool call_start(Call *call, char **verify_flags, Error *error);

/* The parameters of a progress notification, or NULL if none is due. */
json_t *call_progress(Call *call);

/* The result of tools/call, once the child has ended. */
json_t *call_result(Call *call);

/* The result of tools/call for a call that could not be made. */
json_t *call_failure(const Error *error);

/* Ends the child if it is running, removes the folder, and frees the call. */
void call_free(Call *call);

#endif
