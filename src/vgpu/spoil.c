#include "vgpu/spoil.h"

#include <string.h>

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

static bool is_copy(const Spoiler *spoiler, const Region *region, const DigestKey *key)
{
    Digest digest = digest_bytes(key, region->bytes, region->size);
    bool known = false;
    for (size_t i = 0; i < spoiler->known_count && !known; i++) {
        known = memcmp(&digest, &spoiler->known[i], sizeof digest) == 0;
    }
    return known;
}

/* A whole allocation is spoilt for any store in it, which can only count in the kernels' favour. */
void spoil_after_launch(const Spoiler *spoiler, const Memory *memory, const DigestKey *key,
                        Spoiling spoiling)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        Region *region = live_region(memory, slot);
        if (!region || !region->last_store) {
            continue;
        }
        if (spoiling == SPOIL_ALL || !is_copy(spoiler, region, key)) {
            memset(region->bytes, SPOILT_BYTE, region->size);
        }
        region->last_store = NULL;
        region->digested_in = 0;
    }
}

void spoil_forget(Spoiler *spoiler)
{
    arena_free(&spoiler->arena);
    *spoiler = (Spoiler){0};
}
