/*
 * base/ holds what every other folder needs and what knows nothing of kernels: memory, text, files,
 * child processes, clocks, hashes and random numbers. It includes no other folder.
 *
 * Two habits from here run through all of the code. Memory for bookkeeping comes from an Arena
 * (arena.h), which is freed all at once, so few functions free anything. And a function that can
 * fail returns false or NULL and fills in an Error: a message for a person, the place that it is
 * about, and a kind that says who is to blame. Callers decide by the kind. Only a command prints an
 * error or turns it into an exit code.
 */
#ifndef KERNVET_BASE_ERROR_H
#define KERNVET_BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, (position), (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum {
    ERROR_NONE,
    ERROR_INPUT,       /* a wrong call or a faulty problem */
    ERROR_CANDIDATE,   /* the code under test did something wrong */
    ERROR_UNSUPPORTED, /* the code needs something that kernvet does not implement */
    ERROR_LIBRARY,     /* the code calls a vendor library that cannot run here */
    ERROR_TOOLCHAIN,   /* a compiler, driver or part of kernvet is missing */
    ERROR_LIMIT,       /* the code met a limit, or says so; another try would not help */
    ERROR_RESOURCES,   /* out of memory, disk or time; another try may succeed */
} ErrorKind;

/* Plain data, so that it can be copied and sent between processes. */
typedef struct {
    ErrorKind kind;
    int line;   /* from 1; 0 when unknown */
    int column; /* from 1; 0 when unknown */
    char file[512];
    char label[80]; /* what that line is, if it is not simply where the error lies */
    char message[1024];
} Error;

void error_format(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);

/* error_format as an expression that is false: `return error_set(error, ...)`. */
#define error_set(...) (error_format(__VA_ARGS__), false)

void error_locate(Error *error, const char *file, int line, int column);

/* Puts text in front of the message. */
void error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2);

/* Makes an error that came from another process safe to print. */
void error_sanitize(Error *error);

#endif
