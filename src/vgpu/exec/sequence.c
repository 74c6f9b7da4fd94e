#include "vgpu/exec/sequence.h"

#include "base/random.h"
#include "vgpu/exec/sampler.h"

#include <sys/param.h>

enum { RUNS_PER_GRID = 1024 };

static uint64_t greatest_common_divisor(uint64_t left, uint64_t right)
{
    return right ? greatest_common_divisor(right, left % right) : left;
}

Sequence sequence_create(const Launch *launch)
{
    Random random = {launch->schedule};
    Sequence sequence = {.blocks = volume(launch->grid) / volume(launch->cluster)};
    sequence.run_length = howmany(sequence.blocks, RUNS_PER_GRID);
    sequence.runs = howmany(sequence.blocks, sequence.run_length);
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

bool walk_begin(Walk *walk, const Launch *launch)
{
    if (launch->sampler) {
        *walk = (Walk){.sampler = launch->sampler};
        sampler_rewind(walk->sampler);
        return true;
    }
    *walk = (Walk){.sequence = sequence_create(launch)};
    walk->started = zeros_reserve(walk->sequence.blocks / NBBY + 1);
    return walk->started != NULL;
}

void walk_end(Walk *walk)
{
    zeros_release(walk->started, walk->sequence.blocks / NBBY + 1);
}

bool walk_next(Walk *walk, uint64_t *number)
{
    if (walk->sampler) {
        return sampler_next(walk->sampler, number);
    }
    const Sequence *sequence = &walk->sequence;
    while (walk->position < sequence->runs * sequence->run_length) {
        uint64_t position = walk->position++;
        *number = walk->in_order ? position : sequence_block(sequence, position);
        if (*number < sequence->blocks && !isset(walk->started, *number)) {
            setbit(walk->started, *number);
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
