/* The commands, and what they share. */
#ifndef KERNVET_CLI_CLI_H
#define KERNVET_CLI_CLI_H

#include "base/arena.h"

#include <stdint.h>

typedef enum { EXIT_ACCEPTED, EXIT_REJECTED, EXIT_WRONG_CALL, EXIT_UNDECIDED } ExitCode;

/* `arguments` follow the command's name, and end with NULL. */
int command_verify(char **arguments);
int command_run(char **arguments);

typedef struct Flag Flag;

struct Flag {
    const char *name;
    const char *value_name; /* NULL for a switch */
    const char *help;
    /* Stores the value; false if it is not one that the flag takes. */
    bool (*read)(const char *value, void *target);
    size_t offset; /* of the target, in the command's settings */
};

typedef struct {
    const char *usage;
    const Flag *flags;
    size_t flag_count;
} Syntax;

typedef struct {
    const char **words; /* what is not a flag; the caller frees the arena */
    size_t word_count;
    char **rest; /* what follows "--", or NULL */
    bool wants_help;
} Parsed;

/* Takes "--flag value" and "--flag=value", anywhere among the words. */
bool flags_parse(Arena *arena, const Syntax *syntax, char **arguments, void *settings,
                 Parsed *parsed, Error *error);
void flags_print_help(const Syntax *syntax);

bool read_switch(const char *value, void *target);
bool read_text(const char *value, void *target);
bool read_seed(const char *value, void *target);
bool read_seconds(const char *value, void *target);
bool read_bytes(const char *value, void *target);
bool read_architecture(const char *value, void *target);

/* Prints the error, and returns the exit code for it. */
int cli_fail(const Error *error);

#endif
