/*
 * The `kernvet` program. main.c picks the command, and each command has a file of its name, which
 * reads its flags, calls the other folders, prints, and returns an exit code.
 *
 * A command declares its flags as a table of Flag, each with a function that reads the value into a
 * field of the command's settings. The same table gives `--help`, and the suggestion for a misspelt
 * flag. So a new flag is one row and one field, and a new command is a file and a row in main.c.
 */
#ifndef KERNVET_TOOLS_CLI_CLI_H
#define KERNVET_TOOLS_CLI_CLI_H

#include "contract/gpu_model.h"
#include "judge/verify.h"
#include "run/build/translate.h"

#include <stdint.h>

typedef enum { EXIT_ACCEPTED, EXIT_REJECTED, EXIT_WRONG_CALL, EXIT_UNDECIDED } ExitCode;

/* `arguments` follow the command's name, and end with NULL. The arena lasts until the exit. */
int command_verify(Arena *arena, char **arguments);
int command_profile(Arena *arena, char **arguments);
int command_batch(Arena *arena, char **arguments);
int command_lint(Arena *arena, char **arguments);
int command_replay(Arena *arena, char **arguments);
int command_optimize(Arena *arena, char **arguments);
int command_history(Arena *arena, char **arguments);
int command_init(Arena *arena, char **arguments);
int command_problems(Arena *arena, char **arguments);
int command_doctor(Arena *arena, char **arguments);
int command_setup_python(Arena *arena, char **arguments);
int command_run(Arena *arena, char **arguments);
int command_export(Arena *arena, char **arguments);
int command_report(Arena *arena, char **arguments);
int command_mcp(Arena *arena, char **arguments);

/* command_verify, with the plan of an earlier run or NULL. */
int verify_as_called(Arena *arena, char **arguments, const Plan *plan, Result *result);

/* For commands that pass flags on to it. Says what is wrong with them. */
bool verify_takes_flags(Arena *arena, char **arguments);

typedef struct Flag Flag;

struct Flag {
    const char *name;
    const char *value_name; /* NULL for a switch */
    const char *help;
    /* NULL adds the value to a Words. Otherwise it stores the value; false if it is not one that
     * the flag takes. */
    bool (*read)(const char *value, void *target);
    size_t offset; /* of the target, in the command's settings */
};

/* For a command whose settings have an Overrides named `overrides`. */
#define OVERRIDE_FLAGS(Settings)                                                                   \
    {"--declare", "KEY=VALUE",                                                                     \
     "set a key of the problem, as in precision=tf32 or axes.n.multiple=4", NULL,                  \
     offsetof(Settings, overrides.declared)},                                                      \
        {"--set", "NAME=VALUE", "change a size of a problem in a peer's format", NULL,             \
         offsetof(Settings, overrides.sizes)},                                                     \
        {"--mode", "MODE", "train or eval, for a PyTorch model", read_mode,                        \
         offsetof(Settings, overrides.mode)},                                                      \
        {"--fixed-shapes", NULL, "try only the shape that the problem states", read_switch,        \
         offsetof(Settings, overrides.fixed_shapes)},                                              \
        {"--similar-shapes", NULL, "try only shapes with the stated one's divisibility",           \
         read_switch, offsetof(Settings, overrides.similar_shapes)},                               \
    {                                                                                              \
        "--dtype", "TYPE", "which of the problem's dtypes (default: the first)", read_text,        \
            offsetof(Settings, overrides.dtype)                                                    \
    }

typedef struct {
    const char *usage;
    const Flag *flags;
    size_t flag_count;
} Syntax;

const Syntax *verify_syntax(void);

typedef struct {
    const char **words; /* what is not a flag; the caller frees the arena */
    size_t word_count;
    char **rest;   /* what follows "--", or NULL */
    int exit_code; /* when the command is not to go on */
} Parsed;

/*
 * Takes "--flag value" and "--flag=value", anywhere among the words. False once it has printed the
 * help or an error.
 */
bool flags_parse(Arena *arena, const Syntax *syntax, char **arguments, void *settings,
                 Parsed *parsed);

bool read_switch(const char *value, void *target);
bool read_text(const char *value, void *target);
bool read_mode(const char *value, void *target);
bool read_seed(const char *value, void *target);
bool read_seconds(const char *value, void *target);
bool read_bytes(const char *value, void *target);
#define ARCHITECTURE_HELP "the virtual GPU: " ARCHITECTURE_NAMES " (default: as the code needs)"
bool read_architecture(const char *value, void *target);

/* output.c. `path` is what --json was given, or NULL. */
bool is_standard_output(const char *path);

/* Before the run, so that its result is not lost; and never over one of its own inputs. */
bool check_output_path(Arena *arena, const char *path, const Problem *problem,
                       const VerifyOptions *options, Error *error);

/* Frees `text`, which is NULL if there was no memory for it. */
bool write_output(const char *path, char *text, Error *error);

/* Prints the error, and returns the exit code for it. */
int cli_fail(const Error *error);
int cli_wrong_call(const char *format, ...) PRINTF_LIKE(1);

#endif
