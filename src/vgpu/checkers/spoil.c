#include "vgpu/checkers/spoil.h"

#include <string.h>
#include <sys/param.h>

/* Huge but finite in every float type, so that adding 0 times a decoy's result changes nothing. */
enum { SPOILT_BYTE = 0x7b };

static Region *live_region(const Memory *memory, size_t slot)
{
    Region *region = memory->slots[slot];
    return region && !region->freed && region->size > 0 ? region : NULL;
}

void spoil_before_launch(Spoiler *spoiler, const Memory *memory, const DigestKey *key)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        Region *region = live_region(memory, slot);
        if (region && region->digested_in != memory->stretch) {
            *ARENA_PUSH(&spoiler->arena, spoiler->known, spoiler->known_count) =
                digest_bytes(key, region->bytes, region->size);
            region->digested_in = memory->stretch;
            region->last_store = NULL;
        }
    }
}

static bool is_among(const Digest *digests, size_t count, Digest digest)
{
    bool found = false;
    for (size_t i = 0; i < count && !found; i++) {
        found = memcmp(&digest, &digests[i], sizeof digest) == 0;
    }
    return found;
}

static Digest lasting_digest(const Spoiler *spoiler, const Region *region)
{
    return digest_bytes(&spoiler->rehearsal_key, region->bytes, region->size);
}

static bool is_computed(const Spoiler *spoiler, const Region *region, const DigestKey *key)
{
    return !is_among(spoiler->known, spoiler->known_count,
                     digest_bytes(key, region->bytes, region->size)) &&
           !is_among(spoiler->rehearsed, spoiler->rehearsed_count, lasting_digest(spoiler, region));
}

/* A whole allocation is spoilt for any store in it, which can only count in the kernels' favour. */
void spoil_after_launch(Spoiler *spoiler, const Memory *memory, const DigestKey *key,
                        Spoiling spoiling, bool has_read)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        Region *region = live_region(memory, slot);
        if (!region || !region->last_store) {
            continue;
        }
        if (spoiling == SPOIL_REHEARSAL) {
            spoiler->rehearsal_key = spoiler->rehearsed_count ? spoiler->rehearsal_key : *key;
            spoiler->rehearsed_count = MIN(spoiler->rehearsed_count + 1, MAX_REHEARSED);
            spoiler->rehearsed[spoiler->rehearsed_count - 1] = lasting_digest(spoiler, region);
        } else if (spoiling == SPOIL_ALL || (has_read && is_computed(spoiler, region, key))) {
            memset(region->bytes, SPOILT_BYTE, region->size);
        }
        region->last_store = NULL;
        region->digested_in = 0;
    }
}

void spoil_forget(Spoiler *spoiler)
{
    arena_free(&spoiler->arena);
    spoiler->arena = (Arena){0};
    spoiler->known = NULL;
    spoiler->known_count = 0;
}
