#include "vgpu/checkers/spoil.h"

#include <string.h>
#include <sys/param.h>

/* Huge but finite in every float type, so that adding 0 times a decoy's result changes nothing. */
enum { SPOILT_BYTE = 0x7b };

/* A region that does not fit in memory gets a digest of zeros, which is_computed never asks for. */
static Digest digest_of(Region *region, const DigestKey *key)
{
    return region_reach(region, 0, region->size) ? digest_bytes(key, region->bytes, region->size)
                                                 : (Digest){0};
}

void spoil_before_launch(Spoiler *spoiler, const Ledger *ledger, const DigestKey *key)
{
    for (Region *region = ledger->memory->newest; region; region = region->older) {
        Record *record = ledger_record(ledger, region);
        if (region->size > 0 && record->digested_in != ledger->memory->stretch) {
            *ARENA_PUSH(&spoiler->arena, spoiler->known, spoiler->known_count) =
                digest_of(region, key);
            record->digested_in = ledger->memory->stretch;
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

static Digest lasting_digest(const Spoiler *spoiler, Region *region)
{
    return digest_of(region, &spoiler->rehearsal_key);
}

static bool is_computed(const Spoiler *spoiler, Region *region, const DigestKey *key)
{
    if (!region_reach(region, 0, region->size)) {
        return true;
    }
    return !is_among(spoiler->known, spoiler->known_count, digest_of(region, key)) &&
           !is_among(spoiler->rehearsed, spoiler->rehearsed_count, lasting_digest(spoiler, region));
}

/* A whole allocation is spoilt for any store in it, which can only count in the kernels' favour. */
void spoil_after_launch(Spoiler *spoiler, const Ledger *ledger, const DigestKey *key,
                        Spoiling spoiling, bool has_read)
{
    for (Region *region = ledger->memory->newest; region; region = region->older) {
        if (region->size == 0 || !region->last_store) {
            continue;
        }
        if (spoiling == SPOIL_REHEARSAL) {
            spoiler->rehearsal_key = spoiler->rehearsed_count ? spoiler->rehearsal_key : *key;
            spoiler->rehearsed_count = MIN(spoiler->rehearsed_count + 1, MAX_REHEARSED);
            spoiler->rehearsed[spoiler->rehearsed_count - 1] = lasting_digest(spoiler, region);
        } else if (spoiling == SPOIL_ALL ||
                   (spoiling == SPOIL_COMPUTED && has_read && is_computed(spoiler, region, key))) {
            region_fill(region, 0, region->size, SPOILT_BYTE * 0x01010101U);
        }
        region->last_store = NULL;
        ledger_record(ledger, region)->digested_in = 0;
    }
}

void spoil_forget(Spoiler *spoiler)
{
    arena_free(&spoiler->arena);
    spoiler->arena = (Arena){0};
    spoiler->known = NULL;
    spoiler->known_count = 0;
}
