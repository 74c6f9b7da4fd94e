#include "vgpu/exec/sequence.h"

#include "base/random.h"
#include "vgpu/exec/sampler.h"

#include <sys/param.h>

enum { RUNS_PER_GRID = 1024 };

static uint64_t greatest_common_divisor(uint64_t left, uint64_t right)
{
    return right ? greatest_common_divisor(right, left % right) : left;
}

Sequence sequence_in_runs(uint64_t blocks)
{
    uint64_t run_length = howmany(blocks, RUNS_PER_GRID);
    return (Sequence){
        .blocks = blocks, .run_length = run_length, .runs = howmany(blocks, run_length)};
}

Sequence sequence_create(const Launch *launch)
{
    Random random = {launch->schedule};
    Sequence sequence = sequence_in_runs(volume(launch->grid) / volume(launch->cluster));
    sequence.shift = random_below(&random, sequence.runs);
    do {
        sequence.stride = 1 + random_below(&random, sequence.runs);
    } while (greatest_common_divisor(sequence.stride, sequence.runs) != 1);
    return sequence;
}

uint64_t sequence_block(const Sequence *sequence, uint64_t position)
{
    uint64_t run =
        (position / sequence->run_length * sequence->stride + sequence->shift) % sequence->runs;
    uint64_t within = position % sequence->run_length;
    bool downwards = random_mix(run + sequence->stride) & 1;
    return run * sequence->run_length + (downwards ? sequence->run_length - 1 - within : within);
}

/* They are taken from the end of the list. */
static void choose_corners(Walk *walk, const Launch *launch)
{
    uint64_t row = launch->grid[0] / launch->cluster[0];
    uint64_t plane = row * (launch->grid[1] / launch->cluster[1]);
    uint64_t last = walk->sequence.blocks - 1;
    const uint64_t corners[CORNERS] = {last - 1, plane, row, last, 1, 0};
    memcpy(walk->corners, corners, sizeof corners);
    walk->corner_count = CORNERS;
}

bool walk_begin(Walk *walk, const Launch *launch)
{
    if (launch->sampler) {
        *walk = (Walk){.sampler = launch->sampler};
        sampler_rewind(walk->sampler);
        return true;
    }
    *walk = (Walk){.sequence = sequence_create(launch)};
    size_t bytes = walk->sequence.blocks / NBBY + 1;
    Portion *portion = launch->portion;
    walk->owns_started = !portion;
    walk->started = portion ? portion->started : zeros_reserve(bytes);
    if (portion && launch->observer) {
        if (portion->count > 0) { /* a replay */
            memset(portion->started, 0, bytes);
        }
        portion->instructions = portion->count = 0;
        walk->first = portion;
        choose_corners(walk, launch);
    }
    return walk->started != NULL;
}

void walk_end(Walk *walk)
{
    if (walk->owns_started) {
        zeros_release(walk->started, walk->sequence.blocks / NBBY + 1);
    }
}

bool walk_has_had_enough(const Walk *walk)
{
    return walk->first && walk->first->count > 1 && walk->first->instructions >= walk->first->limit;
}

static bool start(Walk *walk, uint64_t number)
{
    if (number >= walk->sequence.blocks || isset(walk->started, number)) {
        return false;
    }
    setbit(walk->started, number);
    if (walk->first) {
        walk->first->count++;
    }
    return true;
}

bool walk_next(Walk *walk, uint64_t *number)
{
    if (walk->sampler) {
        return sampler_next(walk->sampler, number);
    }
    while (walk->corner_count > 0 && !walk->in_order) {
        *number = walk->corners[--walk->corner_count];
        if (start(walk, *number)) {
            return true;
        }
    }
    const Sequence *sequence = &walk->sequence;
    while (walk->position < sequence->runs * sequence->run_length) {
        uint64_t position = walk->position++;
        *number = walk->in_order ? position : sequence_block(sequence, position);
        if (start(walk, *number)) {
            return true;
        }
    }
    return false;
}

void walk_in_order(Walk *walk)
{
    if (!walk->in_order) {
        walk->in_order = true;
        walk->position = 0;
    }
}
