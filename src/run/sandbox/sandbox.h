/*
 * A candidate is code that nobody has read, so its compiler and its worker run confined. A profile
 * (profile.h) lists the files, system calls and variables that one kind of process needs, and the
 * program starts with those rights and no others: see docs/reference/sandbox.md. What the system
 * lacks (status.h) is left out; any other failure to confine means that the program does not start.
 */
#ifndef KERNVET_RUN_SANDBOX_SANDBOX_H
#define KERNVET_RUN_SANDBOX_SANDBOX_H

#include "base/arena.h"
#include "base/process.h"
#include "base/words.h"
#include "run/sandbox/profile.h"

/* Set the first two, and the limits that apply; the rest starts as zeros. */
typedef struct {
    Arena *arena;
    const Profile *profile;
    size_t memory_limit;  /* of each process, in bytes; 0 for none */
    unsigned cpu_seconds; /* likewise */
    bool disabled;        /* it gets its scratch folder and settings, and keeps our rights */
    bool has_nursery;
    int nursery; /* the channel of one that may fork the program: see birth.h */
    const char *scratch;
    Grant *grants;
    size_t grant_count;
    const char **hidden;
    size_t hidden_count;
    int failure; /* an errno that left the lists incomplete */
} Sandbox;

/* Keeps a file or folder out of all that is allowed afterwards. */
void sandbox_hide(Sandbox *sandbox, const char *path);

/* One that runs nothing, and only tells what is hidden. */
Sandbox sandbox_hiding(Arena *arena, Words paths);
bool sandbox_hides(const Sandbox *sandbox, const char *path);
bool sandbox_hides_within(const Sandbox *sandbox, const char *folder);

/* Lets the program read a file, or what is below a folder, if it exists and is not hidden. */
void sandbox_allow(Sandbox *sandbox, const char *path);

/* The same for each match of a pattern in a folder, whose own name is taken literally. */
void sandbox_allow_matches(Sandbox *sandbox, const char *folder, const char *pattern);

/* Lets it read one file, even a hidden one. */
void sandbox_allow_own(Sandbox *sandbox, const char *path);

/* Lets it do as it likes in a folder. */
void sandbox_allow_writing(Sandbox *sandbox, const char *folder);

/* Makes the scratch folder in `parent`. The caller removes it. */
bool sandbox_make_scratch(Sandbox *sandbox, const char *parent, Error *error);

/* process_start, with `options->environment` added to the little that the profile keeps. */
bool sandbox_start(Sandbox *sandbox, Process *process, const ProcessOptions *options, Error *error);

/* Starts a nursery in `folder`, with our rights, and only what its children of `profile` may know.
 */
bool sandbox_start_nursery(Arena *arena, const Profile *profile, const char *folder,
                           Process *process, const ProcessOptions *options);

#endif
