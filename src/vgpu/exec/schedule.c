/* The host threads that run a launch's blocks, and the turns of blocks that wait. */
#include "vgpu/exec/events.h"
#include "vgpu/exec/sampler.h"
#include "vgpu/exec/sequence.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_HOST_THREADS = 256,
    THREADS_WORTH_SHARING = 2048, /* a smaller grid ends before another host thread has begun */
    ENDLESS_WAIT = 1000000000,    /* instructions, for a launch that has no budget */
};

static void report_no_memory(Finding *fault)
{
    fault->kind = FINDING_UNDECIDED;
    error_format(&fault->error, ERROR_LIMIT,
                 "the virtual GPU has no memory for a block's registers");
}

/* In warp instructions. A warp's clock counts those of loops, and one for a tensor core is many. */
static uint64_t work_done(const Cluster *cluster)
{
    enum { FLOPS_PER_INSTRUCTION = 128 };
    uint64_t work = 0;
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const Block *block = cluster->blocks[rank];
        for (uint32_t i = 0; i < block->warp_count; i++) {
            work += block->warps[i].clock + block->warps[i].counts.flops / FLOPS_PER_INSTRUCTION;
        }
    }
    return work;
}

/* As if each warp of a cluster ran each instruction once. */
static uint64_t work_outside_loops(const Launch *launch)
{
    return launch->program->length * launch_block_warps(launch) * volume(launch->cluster);
}

/* Independent blocks, on several host threads. */
typedef struct {
    Launch *launch;
    Sequence sequence;
    const uint64_t *wave; /* if not NULL, the sequence's blocks are these, in this order */
    atomic_uint_fast64_t next_run;
    _Alignas(64) atomic_uint_fast64_t faulted_run; /* the earliest is reported, whoever finds it */
    pthread_mutex_t lock;
} Crew;

typedef struct {
    Crew *crew;
    Launch launch; /* with an observer of its own */
    uint64_t work;
    pthread_t thread;
} Member;

/* False if there is none at that position, or it has run in an earlier portion. */
static bool find_block(const Crew *crew, uint64_t position, Cluster *cluster, uint64_t *number)
{
    const Sequence *sequence = &crew->sequence;
    const Portion *portion = crew->launch->portion;
    if (crew->wave) {
        cluster->position = portion->count - sequence->blocks + position;
        *number = crew->wave[MIN(position, sequence->blocks - 1)];
        return position < sequence->blocks;
    }
    cluster->position = position;
    *number = sequence_block(sequence, position);
    return *number < sequence->blocks && !(portion && isset(portion->started, *number));
}

/* Returns the run in which it faulted, if it did. */
static uint64_t run_independent_blocks(Member *member, Cluster *cluster)
{
    Crew *crew = member->crew;
    const Sequence sequence = crew->sequence;
    for (uint64_t run = 0; (run = crew->next_run++) < sequence.runs;) {
        for (uint64_t i = 0, number = 0; i < sequence.run_length && run < crew->faulted_run; i++) {
            if (!find_block(crew, run * sequence.run_length + i, cluster, &number)) {
                continue;
            }
            cluster_start(cluster, number);
            uint64_t before = crew->wave ? work_done(cluster) : 0;
            if (cluster_run(cluster, &member->launch.fault) != BLOCK_FINISHED) {
                return run;
            }
            member->work += crew->wave ? work_done(cluster) - before : 0;
        }
    }
    return UINT64_MAX;
}

static void *crew_member(void *argument)
{
    Member *member = argument;
    Crew *crew = member->crew;
    Cluster *cluster = cluster_create(&member->launch);
    uint64_t faulted_run = cluster ? run_independent_blocks(member, cluster) : 0;
    Counts counts = {0};
    if (cluster) {
        cluster_destroy(cluster, &counts);
    } else {
        report_no_memory(&member->launch.fault);
    }
    pthread_mutex_lock(&crew->lock);
    if (!cluster || faulted_run < crew->faulted_run) {
        crew->launch->fault = member->launch.fault;
        crew->faulted_run = faulted_run;
    }
    counts_add(&crew->launch->counts, &counts);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

/* Returns the work that the blocks of a wave have done in loops. */
static uint64_t run_in_parallel(Launch *launch, Sequence sequence, const uint64_t *wave)
{
    Crew crew = {launch, sequence, wave, 0, UINT64_MAX, PTHREAD_MUTEX_INITIALIZER};
    bool small = sequence.blocks < THREADS_WORTH_SHARING / volume(launch->block);
    size_t wanted =
        small ? 1 : MIN(sequence.runs, (uint64_t)MIN(launch->host_threads, MAX_HOST_THREADS));
    Member *members = allocate_zeroed(wanted * sizeof *members);
    for (size_t i = 0; i < wanted; i++) {
        members[i] = (Member){.crew = &crew, .launch = *launch};
        if (i > 0 && launch->observer) {
            members[i].launch.observer = observe_new_host_thread(launch->observer);
        }
    }
    size_t count = 1;
    while (count < wanted &&
           pthread_create(&members[count].thread, NULL, crew_member, &members[count]) == 0) {
        count++;
    }
    crew_member(members);
    uint64_t work = members->work;
    for (size_t i = 1; i < count; i++) {
        pthread_join(members[i].thread, NULL);
        work += members[i].work;
    }
    free(members);
    return work;
}

/* As many more blocks as would fill a first portion, if they are like those so far. */
static uint64_t wave_size(const Portion *portion, uint64_t blocks)
{
    enum { FIRST_WAVE = 2, GROWTH = 64 };
    if (portion->count < FIRST_WAVE) {
        return FIRST_WAVE;
    }
    uint64_t each = MAX(portion->instructions / portion->count, 1);
    uint64_t wanted = (portion->limit - portion->instructions - 1) / each + 1;
    return MIN(MIN(wanted, GROWTH * portion->count), blocks);
}

/* A first portion runs in waves, so that where it ends does not depend on the host's timing. */
static void run_in_waves(Launch *launch)
{
    Walk walk;
    if (!walk_begin(&walk, launch)) {
        report_no_memory(&launch->fault);
    }
    Portion *portion = walk.first;
    while (launch->fault.kind == FINDING_NONE && portion->count < walk.sequence.blocks &&
           !walk_has_had_enough(&walk)) {
        uint64_t wanted = wave_size(portion, walk.sequence.blocks);
        uint64_t *wave = allocate_zeroed(wanted * sizeof *wave);
        uint64_t count = 0;
        while (count < wanted && walk_next(&walk, &wave[count])) {
            count++;
        }
        portion->instructions += run_in_parallel(launch, sequence_in_runs(count), wave) +
                                 count * work_outside_loops(launch);
        free(wave);
    }
    walk_end(&walk);
}

typedef struct {
    Cluster *cluster;
    uint64_t rounds; /* for which it has been resident */
} Resident;

/* Blocks that may wait for each other, on one host thread so that the seed decides everything. */
typedef struct {
    Launch *launch;
    Walk walk;
    Resident *resident; /* those beyond `count` are spare storage */
    size_t count;
    size_t capacity;
    uint64_t stalled; /* instructions since a block last ended */
} Scheduler;

static void admit_block(Scheduler *scheduler)
{
    uint64_t number = 0;
    if (scheduler->count == scheduler->capacity || !walk_next(&scheduler->walk, &number)) {
        return;
    }
    scheduler->resident[scheduler->count].rounds = 0;
    Cluster **storage = &scheduler->resident[scheduler->count].cluster;
    *storage = *storage ? *storage : cluster_create(scheduler->launch);
    if (!*storage) {
        report_no_memory(&scheduler->launch->fault);
        return;
    }
    (*storage)->walk = &scheduler->walk;
    cluster_start(*storage, number);
    scheduler->count++;
}

static void note_waiting(Scheduler *scheduler, const Cluster *cluster)
{
    /* GPUs start blocks in order, and scans that look back at earlier blocks rely on it. */
    walk_in_order(&scheduler->walk);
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
    Launch *launch = scheduler->launch;
    uint64_t before = scheduler->walk.first ? work_done(cluster) : 0;
    BlockState state = launch->sampler ? sampler_run(launch->sampler, cluster, &launch->fault)
                                       : cluster_run(cluster, &launch->fault);
    if (scheduler->walk.first) {
        scheduler->walk.first->instructions +=
            work_done(cluster) - before +
            (state == BLOCK_FINISHED ? work_outside_loops(launch) : 0);
    }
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
    Scheduler scheduler = {.launch = launch};
    scheduler.capacity = launch_capacity(launch) / volume(launch->cluster);
    scheduler.resident = allocate_zeroed(scheduler.capacity * sizeof(Resident));
    if (!walk_begin(&scheduler.walk, launch)) {
        report_no_memory(&launch->fault);
    }
    for (size_t admissions = 1; launch->fault.kind == FINDING_NONE;) {
        for (size_t i = 0; i < admissions; i++) {
            admit_block(&scheduler);
        }
        size_t before = scheduler.count;
        if (before == 0) {
            break;
        }
        for (size_t i = before; i-- > 0 && launch->fault.kind == FINDING_NONE;) {
            run_turn(&scheduler, i, scheduler.count < before);
        }
        if (scheduler.count == before) {
            admissions = before; /* twice as many, since none has ended */
        } else {
            admissions = walk_has_had_enough(&scheduler.walk) ? 0 : 1;
        }
    }
    for (size_t i = 0; i < scheduler.capacity && scheduler.resident[i].cluster; i++) {
        cluster_destroy(scheduler.resident[i].cluster, &launch->counts);
    }
    free(scheduler.resident);
    walk_end(&scheduler.walk);
}

void launch_run(Launch *launch)
{
    if (launch->program->communicates || (launch->observer && !launch->is_screened) ||
        launch->sampler || volume(launch->cluster) > 1 || launch->program->takes_clusters) {
        run_in_turns(launch);
    } else if (launch->observer && launch->portion) {
        run_in_waves(launch);
    } else {
        run_in_parallel(launch, sequence_create(launch), NULL);
    }
}
