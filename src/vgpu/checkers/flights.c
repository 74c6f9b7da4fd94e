#include "vgpu/checkers/flights.h"

#include "vgpu/checkers/observer.h"
#include "vgpu/ops/access.h"

#include <sys/param.h>

enum { WORD_BYTES = 4 };

/* A second copy to a word adds TO_BE_REWRITTEN, which is left alone once either has landed. */
enum { TO_BE_WRITTEN = 1, TO_BE_READ = 2, TO_BE_REWRITTEN = 4 };

/* An access of up to this many words takes their marks as one number. */
enum { NEAR_WORDS = sizeof(uint32_t) };

#define IN_EACH_WORD 0x01010101U

static size_t words_of(const Block *block)
{
    return block->shared_bytes / WORD_BYTES + NEAR_WORDS;
}

void flights_block_start(Block *block)
{
    if (flights_are_on(block)) {
        memset(block->flights, 0, sizeof(Flights) + words_of(block));
    }
}

/* A copy's accesses to its mbarrier are strong. */
static bool is_by_copy(const Touch *touch)
{
    const Effects copying = EFFECT_LOADS | EFFECT_LANDS_LATE;
    return (touch->instruction->effects & copying) == copying && !touch->strong;
}

/* The marks that an access must not meet. Threads may copy the same bytes to one place. */
static uint8_t forbidden_to(const Touch *touch)
{
    if (is_by_copy(touch) && touch->warp->is_completing) {
        return 0;
    }
    if (touch->kind == ACCESS_READ) {
        return TO_BE_WRITTEN | TO_BE_REWRITTEN;
    }
    return is_by_copy(touch) ? TO_BE_READ : TO_BE_READ | TO_BE_WRITTEN | TO_BE_REWRITTEN;
}

/* The words of one lane's access. */
typedef struct {
    uint8_t *marks;
    size_t count;
} Words;

static inline Words words_at(const Touch *touch, uint32_t offset)
{
    size_t first = (touch->base + offset) / WORD_BYTES;
    return (Words){touch->owner->flights->marks + first,
                   howmany(touch->base + offset + touch->size, WORD_BYTES) - first};
}

/* All ones for each of the first words, of which there are at most NEAR_WORDS. */
static inline uint32_t mask_of(size_t count)
{
    return (uint32_t)((1ULL << 8 * count) - 1);
}

static inline uint32_t near_marks(const uint8_t *marks)
{
    uint32_t near;
    memcpy(&near, marks, sizeof near);
    return near;
}

static inline uint32_t marks_among(Words words)
{
    uint32_t found = 0;
    for (size_t done = 0; done < words.count; done += NEAR_WORDS) {
        found |= near_marks(words.marks + done) & mask_of(MIN(words.count - done, NEAR_WORDS));
    }
    return found;
}

/* The accesses of a whole warp are aligned, and so all have as many words. */
static bool meets(const Touch *touch, LaneMask lanes, const uint32_t *offsets, uint8_t marks)
{
    uint32_t found = 0;
    if (lanes == ALL_LANES && touch->size <= NEAR_WORDS * WORD_BYTES) {
        const uint8_t *all = touch->owner->flights->marks;
        for (unsigned lane = 0; lane < WARP_LANES; lane++) {
            found |= near_marks(all + (touch->base + offsets[lane]) / WORD_BYTES);
        }
        found &= mask_of(howmany(touch->size, WORD_BYTES));
    } else {
        FOR_EACH_LANE (lane, lanes) {
            found |= marks_among(words_at(touch, offsets[lane]));
        }
    }
    return found & marks * IN_EACH_WORD;
}

/* Returns how many marks have changed. */
static inline size_t change_marks(Words words, uint8_t mark, bool sets)
{
    size_t changed = 0;
    for (size_t done = 0; done < words.count; done += NEAR_WORDS) {
        uint32_t near = near_marks(words.marks + done);
        uint32_t wanted = mark * IN_EACH_WORD & mask_of(MIN(words.count - done, NEAR_WORDS));
        uint32_t can_flip = sets ? ~near : near;
        uint32_t second = (wanted & ~can_flip & IN_EACH_WORD) * TO_BE_REWRITTEN;
        uint32_t flipped = (wanted | second) & can_flip;
        near ^= flipped;
        memcpy(words.marks + done, &near, sizeof near);
        changed += ((flipped | flipped >> 1 | flipped >> 2) & IN_EACH_WORD) * IN_EACH_WORD >> 24;
    }
    return changed;
}

void flights_note_copy(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    if (!is_by_copy(touch)) {
        return;
    }
    Block *owner = touch->owner;
    if (!owner->flights) {
        owner->flights = allocate_zeroed(sizeof(Flights) + words_of(owner));
    }
    bool sets = !touch->warp->is_completing;
    uint8_t mark = touch->kind == ACCESS_READ ? TO_BE_READ : TO_BE_WRITTEN;
    size_t changed = 0;
    FOR_EACH_LANE (lane, lanes) {
        changed += change_marks(words_at(touch, offsets[lane]), mark, sets);
    }
    owner->flights->marked += sets ? changed : -changed;
}

bool flights_meet(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    uint8_t forbidden = forbidden_to(touch);
    return forbidden && meets(touch, lanes, offsets, forbidden);
}

static void warn(const Touch *touch, const SharedVariable *variable, uint64_t byte)
{
    const Launch *launch = touch->warp->launch;
    Error *warning = &launch->observer->warning;
    if (warning->kind == ERROR_NONE) {
        error_format(warning, ERROR_CANDIDATE,
                     "this reads byte %u of %s%s, to which a copy is still in flight, so the value "
                     "is garbage; wait for the copy first\nin kernel %s",
                     (unsigned)byte, shared_prefix(variable), variable->name,
                     launch->program->name);
        error_locate_instruction(warning, touch->instruction);
    }
}

bool flights_report(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    uint8_t forbidden = forbidden_to(touch);
    while (!meets(touch, lanes & -lanes, offsets, forbidden)) {
        lanes &= lanes - 1;
    }
    unsigned lane = first_lane(lanes);
    uint64_t offset = touch->base + offsets[lane];
    const SharedVariable *variable = shared_variable(touch->owner, offset);
    if (touch->kind == ACCESS_READ && meets(touch, 1U << lane, offsets, TO_BE_WRITTEN)) {
        warn(touch, variable, offset - variable->address);
        return true;
    }
    bool is_source = meets(touch, 1U << lane, offsets, forbidden & TO_BE_READ);
    if ((is_source && touch->unchanged) ||
        waivers_excuse(touch->warp->launch->waivers, FINDING_RACE, touch->instruction)) {
        return true;
    }
    warp_fault(touch->warp, touch->instruction, lane, FINDING_RACE,
               "this %s of byte %u of %s%s races with a copy %s there that is still in flight; "
               "wait for the copy first",
               access_verb(touch->kind), (unsigned)(offset - variable->address),
               shared_prefix(variable), variable->name, is_source ? "from" : "to");
    return false;
}
