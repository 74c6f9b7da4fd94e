/* Landlock: which files a process may open. Whatever is not granted is denied. */
#ifndef KERNVET_RUN_SANDBOX_LANDLOCK_H
#define KERNVET_RUN_SANDBOX_LANDLOCK_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    ACCESS_READ,   /* and list, and run */
    ACCESS_DEVICE, /* read, write and control what exists */
    ACCESS_ADD,    /* also make plain files, but neither hide nor remove them */
    ACCESS_OWN,    /* also make folders, and remove */
} Access;

/* A file, or a folder with all that is below it. */
typedef struct {
    const char *path;
    Access access;
} Grant;

/* 0 if the system lacks it. */
int landlock_version(void);

/* Confines the calling process for good. Paths that do not exist are passed over. Sets errno. */
bool landlock_confine(int version, const Grant *grants, size_t count);

#endif
