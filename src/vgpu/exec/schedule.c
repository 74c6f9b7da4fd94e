/* The order in which a launch's blocks run, and the host threads that run them. */
#include "vgpu/exec/cluster.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_HOST_THREADS = 256,
    THREADS_WORTH_SHARING = 2048, /* a smaller grid ends before another host thread has begun */
    RUNS_PER_GRID = 1024,
    ENDLESS_WAIT = 1000000000, /* instructions, for a launch that has no budget */
};

/*
 * A seeded order of the blocks that needs no table. Neighbouring blocks share data, so they stay
 * together in runs; the runs are permuted by an affine map, and each goes up or down.
 */
typedef struct {
    uint64_t blocks;
    uint64_t run_length;
    uint64_t runs;
    uint64_t stride; /* coprime to `runs` */
    uint64_t shift;
} Order;

static uint64_t greatest_common_divisor(uint64_t left, uint64_t right)
{
    return right ? greatest_common_divisor(right, left % right) : left;
}

static Order order_create(const Launch *launch)
{
    Random random = {launch->schedule};
    Order order = {.blocks = volume(launch->grid) / volume(launch->cluster)};
    order.run_length = howmany(order.blocks, RUNS_PER_GRID);
    order.runs = howmany(order.blocks, order.run_length);
    order.shift = random_below(&random, order.runs);
    do {
        order.stride = 1 + random_below(&random, order.runs);
    } while (greatest_common_divisor(order.stride, order.runs) != 1);
    return order;
}

/* The block that comes at a position; one beyond the grid means none. */
static uint64_t order_block(const Order *order, uint64_t position)
{
    uint64_t run = (position / order->run_length * order->stride + order->shift) % order->runs;
    uint64_t within = position % order->run_length;
    bool downwards = random_mix(run + order->stride) & 1;
    return run * order->run_length + (downwards ? order->run_length - 1 - within : within);
}

static void report_no_memory(Finding *fault)
{
    fault->kind = FINDING_UNDECIDED;
    error_format(&fault->error, ERROR_LIMIT,
                 "the virtual GPU has no memory for a block's registers");
}

/* Independent blocks, on several host threads. */
typedef struct {
    Launch *launch;
    Order order;
    atomic_uint_fast64_t next_run;
    atomic_uint_fast64_t faulted_run; /* the earliest fault is reported, whoever finds it first */
    pthread_mutex_t lock;
} Crew;

/* Returns the run in which it faulted, if it did. */
static uint64_t run_independent_blocks(Crew *crew, Cluster *cluster, Finding *fault)
{
    const Order *order = &crew->order;
    for (uint64_t run = 0; (run = crew->next_run++) < order->runs;) {
        for (uint64_t i = 0; i < order->run_length && run < crew->faulted_run; i++) {
            uint64_t number = order_block(order, run * order->run_length + i);
            if (number >= order->blocks) {
                continue;
            }
            cluster_start(cluster, number);
            if (cluster_run(cluster, fault) != BLOCK_FINISHED) {
                return run;
            }
        }
    }
    return UINT64_MAX;
}

static void *crew_member(void *argument)
{
    Crew *crew = argument;
    Launch *launch = crew->launch;
    Cluster *cluster = cluster_create(launch);
    Finding fault = {0};
    uint64_t faulted_run = cluster ? run_independent_blocks(crew, cluster, &fault) : 0;
    pthread_mutex_lock(&crew->lock);
    if (!cluster) {
        report_no_memory(&launch->fault);
    } else if (faulted_run < crew->faulted_run) {
        launch->fault = fault;
    }
    crew->faulted_run = MIN(faulted_run, crew->faulted_run);
    if (cluster) {
        cluster_destroy(cluster, &launch->counts);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void run_in_parallel(Launch *launch)
{
    Crew crew = {launch, order_create(launch), 0, UINT64_MAX, PTHREAD_MUTEX_INITIALIZER};
    bool small = crew.order.blocks < THREADS_WORTH_SHARING / volume(launch->block);
    uint64_t wanted =
        small ? 1 : MIN(crew.order.runs, (uint64_t)MIN(launch->host_threads, MAX_HOST_THREADS));
    pthread_t helpers[MAX_HOST_THREADS];
    uint64_t count = 0;
    while (count + 1 < wanted && pthread_create(&helpers[count], NULL, crew_member, &crew) == 0) {
        count++;
    }
    crew_member(&crew);
    while (count > 0) {
        pthread_join(helpers[--count], NULL);
    }
}

typedef struct {
    Cluster *cluster;
    uint64_t rounds; /* for which it has been resident */
} Resident;

/* Blocks that may wait for each other, on one host thread so that the seed decides everything. */
typedef struct {
    Launch *launch;
    Order order;
    uint64_t position;
    uint8_t *started; /* a bit for each block */
    bool in_order;
    Resident *resident; /* those beyond `count` are spare storage */
    size_t count;
    size_t capacity;
    uint64_t stalled; /* instructions since a block last ended */
} Scheduler;

static bool next_block(Scheduler *scheduler, uint64_t *number)
{
    const Order *order = &scheduler->order;
    while (scheduler->position < order->runs * order->run_length) {
        uint64_t position = scheduler->position++;
        *number = scheduler->in_order ? position : order_block(order, position);
        if (*number < order->blocks && !isset(scheduler->started, *number)) {
            setbit(scheduler->started, *number);
            return true;
        }
    }
    return false;
}

static void admit_block(Scheduler *scheduler)
{
    uint64_t number = 0;
    if (scheduler->count == scheduler->capacity || !next_block(scheduler, &number)) {
        return;
    }
    scheduler->resident[scheduler->count].rounds = 0;
    Cluster **storage = &scheduler->resident[scheduler->count].cluster;
    *storage = *storage ? *storage : cluster_create(scheduler->launch);
    if (!*storage) {
        report_no_memory(&scheduler->launch->fault);
        return;
    }
    cluster_start(*storage, number);
    scheduler->count++;
}

static void note_waiting(Scheduler *scheduler, const Cluster *cluster)
{
    /* GPUs start blocks in order, and scans that look back at earlier blocks rely on it. */
    if (!scheduler->in_order) {
        scheduler->in_order = true;
        scheduler->position = 0;
    }
    scheduler->stalled += cluster->idle_instructions;
    Launch *launch = scheduler->launch;
    if (launch->budget == UINT64_MAX && scheduler->stalled > ENDLESS_WAIT) {
        launch->fault.kind = FINDING_UNDECIDED;
        error_format(&launch->fault.error, ERROR_UNSUPPORTED,
                     "kernel %s waits for ever, or for the host or another kernel, which the "
                     "virtual GPU does not run beside it",
                     launch->program->name);
    }
    for (uint32_t rank = 0; rank < cluster->size && scheduler->stalled > launch->budget &&
                            launch->fault.kind == FINDING_NONE;
         rank++) {
        block_report_hang(cluster->blocks[rank], "its blocks are still waiting for each other");
        launch->fault = cluster->blocks[rank]->fault;
    }
}

/*
 * While other blocks get to their ends, one that waits has ever fewer turns. A scan's block that
 * came early would else poll through the whole launch, and each poll costs the checkers a search.
 */
static void run_turn(Scheduler *scheduler, size_t index, bool others_get_on)
{
    Resident *resident = &scheduler->resident[index];
    resident->rounds++;
    if (others_get_on && !powerof2(resident->rounds)) {
        return;
    }
    Cluster *cluster = resident->cluster;
    BlockState state = cluster_run(cluster, &scheduler->launch->fault);
    if (state == BLOCK_WAITING) {
        note_waiting(scheduler, cluster);
    } else if (state == BLOCK_FINISHED) {
        scheduler->stalled = 0;
        *resident = scheduler->resident[--scheduler->count];
        scheduler->resident[scheduler->count].cluster = cluster;
    }
}

/* Another block is admitted only after a round of those that are resident. */
static void run_in_turns(Launch *launch)
{
    Scheduler scheduler = {.launch = launch, .order = order_create(launch)};
    scheduler.capacity = launch_capacity(launch) / volume(launch->cluster);
    scheduler.resident = allocate_zeroed(scheduler.capacity * sizeof(Resident));
    scheduler.started = calloc(scheduler.order.blocks / NBBY + 1, 1);
    if (!scheduler.started) {
        report_no_memory(&launch->fault);
    }
    for (size_t admissions = 1; launch->fault.kind == FINDING_NONE;) {
        for (size_t i = 0; i < admissions && scheduler.started; i++) {
            admit_block(&scheduler);
        }
        size_t before = scheduler.count;
        if (before == 0) {
            break;
        }
        for (size_t i = before; i-- > 0 && launch->fault.kind == FINDING_NONE;) {
            run_turn(&scheduler, i, scheduler.count < before);
        }
        admissions = scheduler.count == before ? before : 1; /* twice as many if none ended */
    }
    for (size_t i = 0; i < scheduler.capacity && scheduler.resident[i].cluster; i++) {
        cluster_destroy(scheduler.resident[i].cluster, &launch->counts);
    }
    free(scheduler.resident);
    free(scheduler.started);
}

void launch_run(Launch *launch)
{
    if (launch->program->communicates || launch->observer || volume(launch->cluster) > 1) {
        run_in_turns(launch);
    } else {
        run_in_parallel(launch);
    }
}
