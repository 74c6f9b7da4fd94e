#include "judge/profile/estimate.h"

#include <math.h>

/* These were set by recorded times: see docs/evidence.md. */
#define OVERLAP 3.0        /* demands add up as a norm of this order */
#define REQUEST_CYCLES 1.0 /* that a request keeps L1 busy, beside its wavefronts */
#define UNHIDDEN_SHARE 1.0 /* of its waits, for a block that moves in step with the others */
#define BLOCK_START_CYCLES 300.0

/* These are round figures. */
#define DRAM_EFFICIENCY 0.9
#define PARTIAL_SECTOR_COST 2.0 /* L2 reads a sector before it changes a part of it */
#define PORT_BYTES 64.0         /* in a cycle, between one multiprocessor and L2 */
#define ATOMIC_CYCLES 2.0       /* for each update of one line */
#define ATOMIC_UNITS 64.0
#define XU_LANES 16.0
#define SCHEDULERS 4.0
#define LAUNCH_SECONDS 3e-6
#define OPERATOR_SECONDS 6e-6
#define LIBRARY_EFFICIENCY 0.7

static double shared_cycles(const Activity *activity)
{
    AccessCounts shared = activity_sum(activity, SHARED_LOAD);
    return shared.wavefronts + REQUEST_CYCLES * shared.requests +
           activity->accesses[SHARED_ATOMIC].wavefronts; /* which read, and then write */
}

double estimate_cycles(const Card *card, const Activity *activity, Resource resource)
{
    const double *pipes = activity->pipes;
    AccessCounts shared = activity_sum(activity, SHARED_LOAD);
    switch (resource) {
    case RESOURCE_L1:
        return pipes[PIPE_WAVEFRONTS] - shared.wavefronts +
               REQUEST_CYCLES * (pipes[PIPE_LSU] - shared.requests);
    case RESOURCE_SHARED: return shared_cycles(activity);
    case RESOURCE_ISSUE: return pipes[PIPE_ISSUE] / SCHEDULERS;
    case RESOURCE_FETCH: return card->fetch_cycles * pipes[PIPE_FETCH];
    case RESOURCE_FMA: return pipes[PIPE_FMA] * WARP_LANES / card->fma_lanes;
    case RESOURCE_ALU: return pipes[PIPE_ALU] * WARP_LANES / card->alu_lanes;
    case RESOURCE_FP16: return pipes[PIPE_FP16] * WARP_LANES / card->fp16_lanes;
    case RESOURCE_FP64: return pipes[PIPE_FP64] * WARP_LANES / card->fp64_lanes;
    case RESOURCE_XU: return pipes[PIPE_XU] * WARP_LANES / XU_LANES;
    case RESOURCE_TENSOR:
        return pipes[PIPE_TENSOR] / card->mma_flops + pipes[PIPE_ASYNC_TENSOR] / card->tensor_flops;
    default: return 0;
    }
}

double estimate_peak_flops(const Card *card, const Activity *activity)
{
    double tensor = estimate_cycles(card, activity, RESOURCE_TENSOR);
    double widest = 2 * card->fma_lanes;
    if (tensor > 0) {
        widest = activity->flops / tensor;
    } else if (activity->pipes[PIPE_FP16] > activity->pipes[PIPE_FMA]) {
        widest = 4 * card->fp16_lanes;
    } else if (activity->pipes[PIPE_FP64] > activity->pipes[PIPE_FMA]) {
        widest = 2 * card->fp64_lanes;
    }
    return widest * card_cycles(card);
}

Resource estimate_limit(const double blame[RESOURCE_COUNT])
{
    Resource limit = 0;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        limit = blame[resource] > blame[limit] ? resource : limit;
    }
    return limit;
}

static double dram_seconds(const Card *card, double bytes)
{
    return bytes / (DRAM_EFFICIENCY * card->dram_gigabytes * 1e9);
}

/* Updates of one line go one after the other. */
static double atomic_cycles(const LaunchCounts *launch)
{
    double cycles = 0;
    for (uint32_t i = 0; i < launch->buffer_count; i++) {
        const BufferUse *buffer = &launch->buffers[i];
        double units = fmin(ceil(buffer->size / LINE_BYTES), ATOMIC_UNITS);
        cycles += ATOMIC_CYCLES * buffer->traffic.updates / fmax(units, 1);
    }
    return cycles;
}

/* The busiest multiprocessor has `share` of the grid. */
static void find_demands(const Card *card, const LaunchCounts *launch, double share,
                         Estimate *estimate)
{
    const Traffic *traffic = &estimate->traffic;
    const AccessCounts *stores = &launch->activity.accesses[GLOBAL_STORE];
    double hertz = card_hertz(card);
    double *demands = estimate->demands;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        demands[resource] = share * estimate_cycles(card, &launch->activity, resource) / hertz;
    }
    double l2_bytes =
        traffic->l2_read + traffic->l2_written +
        PARTIAL_SECTOR_COST * SECTOR_BYTES * (stores->sectors - stores->least_sectors);
    demands[RESOURCE_L2] =
        fmax(l2_bytes / (card->l2_gigabytes * 1e9),
             share * (traffic->l2_read + traffic->l2_written) / PORT_BYTES / hertz);
    demands[RESOURCE_DRAM] = dram_seconds(card, traffic->dram_read + traffic->dram_written);
    demands[RESOURCE_ATOMICS] = atomic_cycles(launch) / hertz;
    demands[RESOURCE_BLOCKS] = launch_blocks(launch) / hertz; /* one in each cycle */
}

/*
 * Only what can get in another's way adds up. L1 and shared memory are one unit. An instruction
 * that is issued goes to one pipe, so of those only the busiest counts, as of the memory's levels.
 */
static double overlap(const double *demands, double *blame)
{
    static const Resource groups[][2] = {{RESOURCE_DRAM, RESOURCE_L2},
                                         {RESOURCE_L1, RESOURCE_SHARED},
                                         {RESOURCE_ATOMICS, RESOURCE_ATOMICS},
                                         {RESOURCE_ISSUE, RESOURCE_TENSOR},
                                         {RESOURCE_BLOCKS, RESOURCE_BLOCKS}};
    double total = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        Resource busiest = groups[i][0];
        for (Resource resource = groups[i][0]; resource <= groups[i][1]; resource++) {
            busiest = demands[resource] > demands[busiest] ? resource : busiest;
        }
        double demand = demands[busiest];
        if (groups[i][0] == RESOURCE_L1) {
            demand = demands[RESOURCE_L1] + demands[RESOURCE_SHARED];
        }
        total += blame[busiest] = pow(demand, OVERLAP);
    }
    double seconds = pow(total, 1 / OVERLAP);
    for (Resource resource = 0; total > 0 && resource < RESOURCE_COUNT; resource++) {
        blame[resource] *= seconds / total;
    }
    return seconds;
}

/* Each of the blocks needs `service` of the multiprocessor, and is away for `waiting`. */
static double wave_seconds(int blocks, double service, double waiting)
{
    double all_away = 1;
    for (int count = 1; count <= blocks; count++) {
        all_away = waiting * all_away / (count * service + waiting * all_away);
    }
    return blocks > 0 ? blocks * service / (1 - all_away) : 0;
}

static double trip_cycles(const Card *card, const Traffic *traffic)
{
    double missing = fmin(traffic->dram_read / fmax(traffic->l2_read, 1), 1);
    return card->l2_cycles + missing * (card->dram_cycles - card->l2_cycles);
}

static double chain_cycles(const Chain *chain, double trip)
{
    return fmax(chain->cycles + chain->trips * (trip - NOMINAL_TRIP_CYCLES), chain->busy_cycles);
}

/* A slow pipe may fill a block's waits for its own results, but not those for memory. */
static double waiting_seconds(const Card *card, const LaunchCounts *launch, double trip)
{
    double own = 0;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        own = fmax(own, estimate_cycles(card, &launch->activity, resource) / launch_blocks(launch));
    }
    const Chain *chain = &launch->chain;
    double alone = chain_cycles(chain, trip);
    double for_memory = fmin(chain->trips * trip, alone - chain->busy_cycles);
    return (fmax(alone - fmax(own, chain->busy_cycles), for_memory) + BLOCK_START_CYCLES) /
           card_hertz(card);
}

static Estimate estimate_kernel(const Card *card, const LaunchCounts *launch, uint32_t cached)
{
    const GpuModel *model = gpu_model(card->architecture);
    uint64_t threads = launch_threads(launch);
    int room = MAX(
        1, gpu_blocks_per_multiprocessor(model, threads, launch->registers, launch->shared_bytes));
    double blocks = launch_blocks(launch);
    double each = ceil(blocks / model->multiprocessors); /* on the busiest multiprocessor */
    Estimate estimate = {.resident_blocks = room,
                         .occupancy = (double)(room * roundup(threads, WARP_LANES)) /
                                      model->threads_per_multiprocessor,
                         .waves = blocks / model->multiprocessors / room,
                         .traffic = traffic_of(card, launch, fmin(room, each), cached)};
    find_demands(card, launch, each / blocks, &estimate);
    double busy = overlap(estimate.demands, estimate.blame);
    double trip = trip_cycles(card, &estimate.traffic);
    double waiting = waiting_seconds(card, launch, trip);
    double running = floor(each / room) * wave_seconds(room, busy / each, waiting) +
                     wave_seconds((int)fmod(each, room), busy / each, waiting);
    if (launch->chain.barriers > 0) {
        double own = busy - estimate.blame[RESOURCE_DRAM] - estimate.blame[RESOURCE_L2];
        running = fmax(running, own + UNHIDDEN_SHARE * ceil(each / room) * waiting);
    }
    running = fmax(running, chain_cycles(&launch->longest, trip) / card_hertz(card));
    estimate.demands[RESOURCE_LATENCY] = estimate.blame[RESOURCE_LATENCY] = fmax(running - busy, 0);
    estimate.demands[RESOURCE_LAUNCH] = estimate.blame[RESOURCE_LAUNCH] = LAUNCH_SECONDS;
    estimate.seconds = running + LAUNCH_SECONDS;
    return estimate;
}

/* In FLOP for each cycle of a multiprocessor. */
static double product_rate(const Card *card, ProductPrecision precision)
{
    switch (precision) {
    case PRODUCT_OF_F64: return 2 * card->fp64_lanes;
    case PRODUCT_OF_TF32: return card->tensor_flops / 2;
    case PRODUCT_OF_16_BITS: return card->tensor_flops;
    case PRODUCT_OF_8_BITS: return 2 * card->tensor_flops;
    default: return 2 * card->fma_lanes;
    }
}

/* A library's kernels cannot be run, so they are taken to come close to the roofline. */
static Estimate estimate_operation(const Card *card, const LaunchCounts *operation)
{
    const Activity *activity = &operation->activity;
    double rate = product_rate(card, (ProductPrecision)operation->precision) * card_cycles(card);
    double moving = dram_seconds(card, activity->bytes_read + activity->bytes_written);
    double computing = activity->flops / (LIBRARY_EFFICIENCY * rate);
    bool is_copy = operation->kind == WORK_COPY;
    Estimate estimate = {
        .seconds = hypot(moving, computing) + (is_copy ? LAUNCH_SECONDS : OPERATOR_SECONDS),
        .traffic = {.dram_read = activity->bytes_read, .dram_written = activity->bytes_written}};
    estimate.blame[is_copy ? RESOURCE_DRAM : RESOURCE_LIBRARY] =
        is_copy ? moving : estimate.seconds;
    estimate.blame[RESOURCE_LAUNCH] = is_copy ? LAUNCH_SECONDS : 0;
    return estimate;
}

Estimate estimate_launch(const Card *card, const LaunchCounts *launch, uint32_t cached)
{
    return launch->kind == WORK_KERNEL ? estimate_kernel(card, launch, cached)
                                       : estimate_operation(card, launch);
}
