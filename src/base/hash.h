/* Content hashes, and a faster keyed digest for comparing large buffers across processes. */
#ifndef KERNVET_BASE_HASH_H
#define KERNVET_BASE_HASH_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* SHA-256 in hexadecimal, as sha256sum prints it. */
typedef struct {
    char text[65];
} Hash;

typedef struct {
    uint8_t bytes[32];
} DigestKey;

typedef struct {
    uint8_t bytes[16];
} Digest;

Hash hash_bytes(const void *bytes, size_t size);
bool hash_file(const char *path, Hash *hash, Error *error);

/* Nobody who lacks the key, and sees no digest, can make two buffers that agree. */
Digest digest_bytes(const DigestKey *key, const void *bytes, size_t size);

#endif
