/*
 * The stated shape alone, as --fixed-shapes may ask. A sample is otherwise backed by all the other
 * checks at small shapes. Here it has to stand in for them, so whatever it leaves in doubt counts
 * as not reached.
 */
#include "judge/scale/scale.h"

#include "tensor/strides.h"

enum { FEW_BYTES = 4096 }; /* that the host may read, such as a count or a norm */

static bool has_both_ends(const LargeCall *call, size_t output)
{
    const Tensor *layout = &call->inputs.of[output];
    const Pieces *pieces = &call->outcome.buffers[output].pieces;
    if (pieces->count == 0) {
        return layout->count == 0;
    }
    const AddressRange *last = &pieces->ranges[pieces->count - 1];
    return pieces->ranges[0].address == 0 &&
           last->address + last->size >= type_device_bytes(layout->type, strides_span(layout));
}

/* Of a call on mild values, each of whose outputs has some computed. NULL if there is none. */
static const char *find_doubt(const Scale *scale, const Tile *tile, const LargeCall *call)
{
    const DeviceReport *report = &call->outcome.device;
    bool has_library = report->library.counts.flops > 0 && !scale->judge->options->allow_library;
    if (report->launches == 0 || report->bytes_to_host > FEW_BYTES || has_library) {
        return "the host or a library may be doing the work";
    }
    for (size_t i = 0; i < scale->problem->argument_count; i++) {
        const Argument *argument = &scale->problem->arguments[i];
        if (argument_is_output(argument) && !has_both_ends(call, i)) {
            return "no block that ran stores the first or the last element of an output";
        }
        if (argument_is_input(argument) && extent_reads_part(tile, call, i)) {
            return "it does not read all of an input, and repeating values would hide that";
        }
    }
    return NULL;
}

static void lower(StatedShape *stated, ShapeReach how, const char *obstacle)
{
    if (how < stated->how) {
        stated->how = how;
        sample_note_obstacle(stated, obstacle);
    }
}

static bool run_once(Scale *scale, Tile *tile, LargeCall *call, StatedShape *once, uint64_t effort)
{
    *once = (StatedShape){.shape = tile->large};
    bool passed = large_prepare(scale, call, &tile->large, tile);
    call->is_poisoned = tile->small.trial.family > FAMILY_SIGNED;
    return passed && (scale->judge->observer ? sample_run(scale, tile, call, once, effort)
                                             : scale_run_whole(scale, tile, call, once));
}

static bool run_races(Scale *scale, LargeCall *call, StatedShape *stated)
{
    StatedShape raced = *stated;
    if (!large_run(scale, call, EFFORT_FOR_RACES, true)) {
        bool passed = sample_answer_fault(scale, call, &raced);
        lower(stated, REACHED_PATHS, raced.obstacle);
        return passed;
    }
    if (call->outcome.device.sample.has_excused) {
        lower(stated, REACHED_PATHS, "a block faults, but on values that were not all computed");
    }
    return true;
}

static bool run_mild(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated,
                     uint64_t effort)
{
    scale->is_witness = true;
    bool passed = run_once(scale, tile, call, stated, effort);
    scale->is_witness = false;
    if (!passed || stated->how < REACHED_SAMPLED || !scale->judge->observer) {
        return passed;
    }
    const char *doubt = find_doubt(scale, tile, call);
    if (doubt) {
        lower(stated, REACHED_PATHS, doubt);
    }
    return run_races(scale, call, stated) && scale_run_spread(scale, tile, call, stated);
}

/* A sum of repeats may overflow on huge values where the tile's does not. */
static bool run_family(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated,
                       Family family, uint64_t effort)
{
    bool is_huge = family == FAMILY_HUGE || family == FAMILY_OFFSET_HUGE;
    if ((is_huge && tile->small.trial.repeats > 1) || !tile_redraw(scale, tile, family)) {
        return true;
    }
    StatedShape once;
    bool passed = run_once(scale, tile, call, &once, EFFORT_FOR_FAMILY);
    if (passed && once.how < REACHED_SAMPLED && !tile->is_void) {
        passed = run_once(scale, tile, call, &once, effort);
    }
    if (once.how < REACHED_SAMPLED && !tile->is_void && !tile->is_refuted) {
        lower(stated, REACHED_PATHS, once.obstacle);
    }
    return passed;
}

bool alone_reach(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated, uint64_t effort)
{
    bool passed = run_mild(scale, tile, call, stated, effort);
    for (Family family = 0; passed && stated->how >= REACHED_SAMPLED && family < FAMILY_COUNT;
         family++) {
        passed = run_family(scale, tile, call, stated, family, effort);
    }
    return passed;
}
