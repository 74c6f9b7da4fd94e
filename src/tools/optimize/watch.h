/* How whoever waits for a model or a child shows progress, and learns of an interruption. */
#ifndef KERNVET_TOOLS_OPTIMIZE_WATCH_H
#define KERNVET_TOOLS_OPTIMIZE_WATCH_H

#include "base/error.h"

typedef struct {
    void *context;
    /* Called at least about once a second. False abandons the wait. May be NULL. */
    bool (*goes_on)(void *context, const char *activity);
} Watch;

static inline bool watch_goes_on(const Watch *watch, const char *activity, Error *error)
{
    return !watch->goes_on || watch->goes_on(watch->context, activity) ||
           error_set(error, ERROR_RESOURCES, "interrupted");
}

#endif
