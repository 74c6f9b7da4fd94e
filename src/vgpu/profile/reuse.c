#include "vgpu/profile/reuse.h"

#include "base/random.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 1 << 12, MOST_LINES = 1 << 21, LINES_KEPT_TOGETHER = 4 };

struct UsedLine {
    uint64_t number;
    Moment filled;
    /* The cycles of its first and last use. A warp that runs later may use it in between. */
    uint32_t since;
    uint32_t until;
    uint32_t block;
    uint8_t own[2]; /* sectors that were read, and written */
    uint8_t neighbours[2];
};

static void forget_lines(UsedLines *used)
{
    used->oldest = ++used->block;
    used->count = 0;
}

void reuse_begin_block(UsedLines *used, bool follows_neighbour)
{
    used->follows_neighbour = follows_neighbour && used->count < MOST_LINES / 2;
    if (used->follows_neighbour) {
        used->block++;
    } else {
        forget_lines(used);
    }
}

void reuse_free(UsedLines *used)
{
    free(used->lines);
}

static UsedLine *probe(const UsedLines *used, uint64_t number)
{
    size_t place = random_mix(number / LINES_KEPT_TOGETHER) + number % LINES_KEPT_TOGETHER;
    for (;; place++) {
        UsedLine *line = &used->lines[place & (used->capacity - 1)];
        if (line->block < used->oldest || line->number == number) {
            return line;
        }
    }
}

/* What a block reads again after so many lines has left every cache anyway. */
static void make_room(UsedLines *used)
{
    if (used->count >= MOST_LINES) {
        forget_lines(used);
        used->follows_neighbour = false;
        return;
    }
    UsedLines old = *used;
    used->capacity = MAX(FIRST_CAPACITY, 2 * old.capacity);
    used->lines = allocate_zeroed(used->capacity * sizeof *used->lines);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.lines[i].block >= old.oldest) {
            *probe(used, old.lines[i].number) = old.lines[i];
        }
    }
    free(old.lines);
}

static UsedLine *find_line(UsedLines *used, uint64_t number, uint32_t cycle)
{
    if (2 * used->count >= used->capacity) {
        make_room(used);
    }
    UsedLine *line = probe(used, number);
    if (line->block != used->block) {
        bool is_present = line->block >= used->oldest;
        bool is_neighbours = is_present && line->block + 1 == used->block;
        used->count += !is_present;
        *line = (UsedLine){
            .number = number,
            .since = cycle,
            .until = cycle,
            .block = used->block,
            .neighbours = {is_neighbours ? line->own[0] : 0, is_neighbours ? line->own[1] : 0}};
    }
    return line;
}

static unsigned count_bits(unsigned bits)
{
    return (unsigned)__builtin_popcount(bits);
}

/* Yields the bucket of the gap since the line was last in use. */
static unsigned extend_use(UsedLine *line, uint32_t cycle)
{
    int32_t later = (int32_t)(cycle - line->until);
    int32_t earlier = (int32_t)(line->since - cycle);
    line->until = later > 0 ? cycle : line->until;
    line->since = earlier > 0 ? cycle : line->since;
    int32_t gap = MAX(later, earlier);
    return gap > 0 ? MIN(32 - (unsigned)__builtin_clz((unsigned)gap), REUSE_BUCKETS - 1) : 0;
}

/* A load that finds its line on the way waits for it, as the first did. */
static void note_load(UsedLine *line, LineUse *use, unsigned fresh, uint32_t cycle)
{
    Moment fetched = use->now + MOMENT_TRIP;
    unsigned bucket = extend_use(line, cycle);
    use->new_sectors = count_bits(use->skips_l1 ? use->sectors : fresh);
    if (!use->skips_l1) {
        *(line->own[0] ? &use->reuse->lines[bucket] : &use->reuse->new_lines) += 1;
        use->reuse->sectors[bucket] += count_bits(use->sectors & ~fresh);
    }
    line->filled = use->new_sectors ? fetched : line->filled;
    use->done = MAX(use->now + MOMENT_L1_HIT, MIN(line->filled, fetched));
}

void reuse_note(UsedLines *used, LineUse *use)
{
    uint32_t cycle = (uint32_t)(use->now >> MOMENT_SHIFT);
    UsedLine *line = find_line(used, use->number, cycle);
    unsigned fresh = use->sectors & ~(line->own[use->writes] | line->own[1]);
    SectorsUsed *footprint = use->writes ? &use->traffic->written : &use->traffic->read;
    footprint->sectors += count_bits(fresh);
    if (used->follows_neighbour) {
        footprint->compared += count_bits(fresh);
        footprint->common += count_bits(fresh & line->neighbours[use->writes]);
    }
    if (use->writes) {
        use->new_sectors = count_bits(use->sectors); /* L1 writes through */
        use->done = use->now + MOMENT_TRIP;
    } else {
        note_load(line, use, fresh, cycle);
    }
    line->own[use->writes] |= use->sectors;
}
