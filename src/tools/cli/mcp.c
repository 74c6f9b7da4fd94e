/* kernvet mcp */
#include "tools/cli/cli.h"

#include "tools/mcp/mcp.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const Syntax syntax = {
    "usage: kernvet mcp [-- FLAGS]\n\n"
    "Serves the Model Context Protocol on standard input and output, with the tools problems,\n"
    "lint, verify and compare. FLAGS are those of 'kernvet verify', for every verification.",
    NULL, 0};

int command_mcp(Arena *arena, char **arguments)
{
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, NULL, &parsed)) {
        return parsed.exit_code;
    }
    if (parsed.word_count > 0) {
        return cli_wrong_call("unexpected '%s': kernvet mcp [-- FLAGS]", parsed.words[0]);
    }
    if (parsed.rest && !verify_takes_flags(arena, parsed.rest)) {
        return EXIT_WRONG_CALL;
    }
    if (isatty(STDIN_FILENO)) {
        fputs("kernvet mcp is for a coding agent to start; Ctrl-D ends it\n", stderr);
    }
    char *none[] = {NULL};
    Error error;
    return mcp_serve(parsed.rest ? parsed.rest : none, &error) ? EXIT_SUCCESS : cli_fail(&error);
}
