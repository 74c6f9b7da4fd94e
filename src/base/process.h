/* Child processes. Each leads a process group, which ends with it, and dies with its parent. */
#ifndef KERNVET_BASE_PROCESS_H
#define KERNVET_BASE_PROCESS_H

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

enum { PROCESS_FIRST_PASSED = 3, PROCESS_MAX_PASSED = 8 };

typedef struct {
    const char *const *arguments;   /* the program's path first; NULL last */
    const char *const *environment; /* NAME=VALUE settings to add, NULL last; may be NULL */
    int passed[PROCESS_MAX_PASSED]; /* become descriptors PROCESS_FIRST_PASSED and up */
    int passed_count;
    bool foreground; /* keep our terminal, streams and process group */
    /* Called in the child just before the program starts; false, with errno, prevents that. A
     * confined program inherits no variable and no descriptor but those above. */
    bool (*confine)(const void *confinement);
    const void *confinement;
} ProcessOptions;

/* All zeros is a process that was never started. */
typedef struct {
    pid_t id;
    bool ended;
    bool foreground;
    int status; /* as from waitpid, once ended */
    int log;    /* holds what it printed, unless in the foreground */
    /* Another process may be its parent. That one ends it when we stop writing to this channel, and
     * sends its status. */
    bool is_kept;
    int keeper;
} Process;

bool process_start(Process *process, const ProcessOptions *options, Error *error);

/*
 * The same with no new program: it returns in the child as well, where the id is 0, and no
 * descriptor is open but those passed. The log must be set, and `confine`. The caller must have one
 * thread.
 */
bool process_fork(Process *process, const ProcessOptions *options);

/* False if it is still running at the deadline, which load and pauses put off. */
bool process_wait(Process *process, double deadline);

/* -1 unless it has exited by itself. */
int process_exit_code(const Process *process);
bool process_succeeded(const Process *process);

/* Whether it was ended from outside, as when the system runs out of memory: see signals.h. */
bool process_was_killed(const Process *process);

/* "exited with status 1", "was killed by SIGSEGV (Segmentation fault)". */
void process_describe_end(const Process *process, char *text, size_t size);

/* The start, or the end, of what it has printed, made safe to show. */
void process_output(const Process *process, bool from_end, char *text, size_t size);

/* Kills the whole group, unless it has ended, and takes the status. */
void process_kill(Process *process);

/* Kills it, and releases everything. */
void process_stop(Process *process);

#endif
