/* A finding that the user knows of, and under which a program is to go on where it can. */
#ifndef KERNVET_CONTRACT_WAIVER_H
#define KERNVET_CONTRACT_WAIVER_H

#include "contract/finding.h"

#include <stdint.h>
#include <string.h>

enum { MAX_WAIVERS = 256 };

typedef struct {
    FindingKind kind;
    int line;
    char file[256]; /* the end of a path, since a package may be installed anywhere */
} Waiver;

static inline bool waiver_covers(const Waiver *waiver, FindingKind kind, const char *file, int line)
{
    if (waiver->kind != kind || waiver->line != line || strlen(file) < strlen(waiver->file)) {
        return false;
    }
    const char *end = file + strlen(file) - strlen(waiver->file);
    return strcmp(end, waiver->file) == 0 && (end == file || end[-1] == '/');
}

#endif
