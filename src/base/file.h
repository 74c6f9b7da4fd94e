/* Files and paths. Returned strings belong to the arena that was passed in. */
#ifndef KERNVET_BASE_FILE_H
#define KERNVET_BASE_FILE_H

#include "base/arena.h"

#include <stdint.h>

/* The whole file with a terminator after it, or NULL. `size` may be NULL. */
char *file_read(Arena *arena, const char *path, size_t limit, size_t *size, Error *error);

/* The same through text_decode, for whatever parses or shows the file. A hash needs file_read. */
char *file_read_text(Arena *arena, const char *path, size_t limit, size_t *size, Error *error);

/* Replaces a file so that readers see the old contents or the new, never a part. */
bool file_write(const char *path, const void *bytes, size_t size, Error *error);

/* Line `number`, made safe to show; false when there is none. */
bool file_line(const char *path, int number, char *line, size_t size);

/* To explain a compiler's failure. It goes by the first two bytes, and UTF-32 counts too. */
bool file_is_utf16(const char *path);
#define UTF16_COMPLAINT "the file is UTF-16, which compilers do not read; save it as UTF-8"

/* Move all `size` bytes at an offset of an open file. */
bool file_read_at(int descriptor, void *bytes, size_t size, uint64_t offset);
bool file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset);

bool path_is_file(const char *path);
bool path_is_folder(const char *path);
bool path_same_file(const char *left, const char *right);
const char *path_name(const char *path);
char *path_folder(Arena *arena, const char *path);

/* `path` itself if it is absolute. */
char *path_join(Arena *arena, const char *folder, const char *path);

/* "." if it has no name. */
char *current_folder(Arena *arena);

/* Where PATH has this program, or NULL. */
char *path_find_program(Arena *arena, const char *name);

/* A path relative to the folder of the running program. */
char *path_beside_program(Arena *arena, const char *relative);

/* Makes the folder and its parents. */
bool folder_create(const char *path, Error *error);
void folder_remove(const char *path);

#endif
