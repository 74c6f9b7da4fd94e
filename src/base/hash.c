#include "base/hash.h"

#include "base/file.h"

#include <sodium.h>

Hash hash_bytes(const void *bytes, size_t size)
{
    unsigned char binary[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(binary, bytes, size);
    Hash hash;
    sodium_bin2hex(hash.text, sizeof hash.text, binary, sizeof binary);
    return hash;
}

bool hash_file(const char *path, Hash *hash, Error *error)
{
    Arena arena = {0};
    size_t size = 0;
    const char *bytes = file_read(&arena, path, 1U << 30, &size, error);
    if (bytes) {
        *hash = hash_bytes(bytes, size);
    }
    arena_free(&arena);
    return bytes != NULL;
}

Digest digest_bytes(const DigestKey *key, const void *bytes, size_t size)
{
    Digest digest;
    crypto_onetimeauth(digest.bytes, bytes, size, key->bytes);
    return digest;
}
