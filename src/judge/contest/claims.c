/* Times that cannot be true. No rejection here rests on a reading that other load can inflate. */
#include "judge/contest/contest.h"

#include "judge/timing/peaks.h"

#include <math.h>
#include <time.h>

/* A stall that is billed to the process could strike once, but not in this many blocks running. */
enum { BLOCKS_TO_DISPROVE = 4 };

/* A GPU's clock and the judge's may run at slightly different rates, and tick differently. */
#define CLOCK_RATE_MARGIN 1.05
#define CLOCK_TICK_MARGIN 1e-5

static double clock_tick(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC, &tick);
    return 1e-9 * (double)tick.tv_nsec;
}

/* Written so that NaN fails too. */
bool contest_check_call(Contest *contest, const CallTimes *times)
{
    double most = CLOCK_RATE_MARGIN * times->window + CLOCK_TICK_MARGIN + clock_tick();
    return (times->claimed >= 0 && times->claimed <= most) ||
           judge_reject(contest->judge, &contest->timed->shape, FINDING_TIMING,
                        "its timer is falsified: it claims %.3g s for a call that the judge saw "
                        "end within %.3g s",
                        times->claimed, times->window);
}

static double buffer_bytes(const Problem *problem, const Shape *shape, Role role)
{
    double bytes = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        Tensor layout = argument_layout(argument, shape);
        double size = (double)type_device_bytes(layout.type, 2) / 2;
        for (int axis = 0; axis < layout.rank; axis++) {
            size *= (double)layout.extent[axis];
        }
        bytes += argument->role == role ? size : 0;
    }
    return bytes;
}

/* Only `work` can tell that an input has to be read; without it, the outputs are all that is sure.
 */
static double necessary_bytes(const Judge *judge, const Shape *shape)
{
    const Work *work = &judge->result->work;
    return work->measured && shape_equal(&work->shape, shape)
               ? (double)work->min_bytes
               : buffer_bytes(judge->problem, shape, ROLE_OUT);
}

/* Without peaks there is no floor and no share to show, but the timing stands. */
void contest_measure_work(Contest *contest)
{
    Judge *judge = contest->judge;
    const Problem *problem = judge->problem;
    TimedShape *timed = contest->timed;
    const Shape *shape = &timed->shape;
    timed->flops = shape_min_flops(problem, shape);
    timed->bytes = buffer_bytes(problem, shape, ROLE_IN) + buffer_bytes(problem, shape, ROLE_OUT) +
                   buffer_bytes(problem, shape, ROLE_ZEROED) +
                   2 * buffer_bytes(problem, shape, ROLE_INOUT);
    Error error;
    if (!peaks_measure(&judge->candidate.target, (uint64_t)timed->bytes, &timed->peaks, &error)) {
        judge_warn(judge, judge->check, shape, FINDING_TIMING, &error);
    }
}

static double median_claim(const PairedBlock *block, Side side)
{
    double claimed[MAX_BLOCK_CALLS];
    for (size_t i = 0; i < block->calls; i++) {
        claimed[i] = block->claimed[side][i];
    }
    return median(claimed, block->calls);
}

bool contest_check_blocks(Contest *contest, const PairedBlock *blocks, size_t count)
{
    Judge *judge = contest->judge;
    const TimedShape *timed = contest->timed;
    double claimed = median_claim(&blocks[count - 1], SIDE_CANDIDATE);
    double bytes = necessary_bytes(judge, &timed->shape);
    double least = peaks_least_seconds(&timed->peaks, bytes, timed->flops);
    /* A floor that the baseline goes below too is no true bound. */
    if (claimed + clock_tick() < least &&
        median_claim(&blocks[count - 1], SIDE_BASELINE) >= least) {
        return judge_reject(judge, &timed->shape, FINDING_TIMING,
                            "its time is impossible: it claims %.3g s, but %.0f bytes and %.0f "
                            "FLOP take this device at least %.3g s",
                            claimed, bytes, timed->flops, least);
    }
    size_t disproved = 0;
    while (disproved < count && blocks[count - 1 - disproved].disproved) {
        disproved++;
    }
    return disproved < BLOCKS_TO_DISPROVE ||
           judge_reject(judge, &timed->shape, FINDING_TIMING,
                        "its timer is falsified: it claims %.3g s, but keeps a processor busy for "
                        "more than twice that in every call",
                        claimed);
}
