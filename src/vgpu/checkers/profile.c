#include "vgpu/checkers/profile.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4 };

void profile_before(Profile *profile, const Warp *warp)
{
    if (!profile->instructions) {
        profile->instructions = allocate_zeroed(warp->launch->program->length * sizeof(LineCounts));
    }
    profile->before = warp->counts;
    profile->sector_count = profile->word_count = 0;
}

static void add_distinct(uint64_t *units, size_t *count, uint64_t unit)
{
    for (size_t i = *count; i-- > 0;) {
        if (units[i] == unit) {
            return;
        }
    }
    if (*count < MAX_REQUEST_UNITS) {
        units[(*count)++] = unit;
    }
}

void profile_access(Profile *profile, const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    const Region *region = touch->region;
    uint64_t unit_bytes = region ? SECTOR_BYTES : BANK_BYTES;
    FOR_EACH_LANE (lane, lanes) {
        uint64_t address = (region ? region->address : 0) + touch->base + offsets[lane];
        for (uint64_t unit = address / unit_bytes; unit <= (address + touch->size - 1) / unit_bytes;
             unit++) {
            add_distinct(region ? profile->sectors : profile->words,
                         region ? &profile->sector_count : &profile->word_count, unit);
        }
    }
}

/* The passes that the busiest bank needs, beyond those that so many words need anyway. */
static uint64_t bank_conflicts(const Profile *profile)
{
    size_t loads[BANKS] = {0};
    size_t busiest = 0;
    for (size_t i = 0; i < profile->word_count; i++) {
        size_t load = ++loads[profile->words[i] % BANKS];
        busiest = MAX(busiest, load);
    }
    return busiest - howmany(profile->word_count, BANKS);
}

void profile_after(Profile *profile, const Warp *warp, const Instruction *instruction,
                   LaneMask group, LaneMask lanes)
{
    LineCounts *counts = &profile->instructions[instruction - warp->launch->program->code];
    counts->instructions++;
    counts->work.flops += warp->counts.flops - profile->before.flops;
    counts->work.bytes_read += warp->counts.bytes_read - profile->before.bytes_read;
    counts->work.bytes_written += warp->counts.bytes_written - profile->before.bytes_written;
    counts->requests += profile->sector_count > 0;
    counts->sectors += profile->sector_count;
    counts->bank_conflicts += profile->word_count ? bank_conflicts(profile) : 0;
    counts->divergent_branches += instruction->opcode == OP_BRA && lanes && lanes != group;
}

/* Lines beyond the table's size share its last row, which has no place. */
static LineCounts *find_line(Profile *profile, const Program *program, const PtxLocation *location)
{
    LineCounts wanted = {.line = location && location->file ? location->line : 0};
    text_copy(wanted.kernel, sizeof wanted.kernel, program->name);
    text_copy(wanted.file, sizeof wanted.file,
              location && location->file ? path_name(location->file) : "");
    if (profile->line_count + 1 >= MAX_LINES) {
        wanted = (LineCounts){.kernel = "(other lines)"};
    }
    for (LineCounts *line = profile->lines; line < profile->lines + profile->line_count; line++) {
        if (line->line == wanted.line && text_equal(line->kernel, wanted.kernel) &&
            text_equal(line->file, wanted.file)) {
            return line;
        }
    }
    profile->lines[profile->line_count] = wanted;
    return &profile->lines[profile->line_count++];
}

void profile_end_launch(Profile *profile, const Program *program)
{
    for (size_t i = 0; profile->instructions && i < program->length; i++) {
        const LineCounts *counts = &profile->instructions[i];
        if (counts->instructions > 0) {
            LineCounts *line = find_line(profile, program, program->code[i].source->location);
            counts_add(&line->work, &counts->work);
            line->instructions += counts->instructions;
            line->requests += counts->requests;
            line->sectors += counts->sectors;
            line->bank_conflicts += counts->bank_conflicts;
            line->divergent_branches += counts->divergent_branches;
        }
    }
    free(profile->instructions);
    profile->instructions = NULL;
}
