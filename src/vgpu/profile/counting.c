/* Counts each instruction and access as it runs. */
#include "vgpu/exec/cluster.h"
#include "vgpu/profile/state.h"

#include <math.h>

enum { WIDEST_VECTOR = 16 };

void counting_end_block(Counting *counting, BlockTally *block)
{
    if (!block->is_running) {
        return;
    }
    Chain chain = chain_finish(&block->clock);
    doubles_add(&block->tally->totals.chain, &chain, sizeof chain, 1);
    if (chain.cycles > counting->counts.longest.cycles) {
        counting->counts.longest = chain;
    }
    Moment after = MOMENT_CYCLES(block->clock.released >> MOMENT_SHIFT) + 2 * (MOMENT_TRIP - 1);
    counting->now = MAX(counting->now, after);
    block->is_running = false;
}

static BlockTally *find_block(Counting *counting, const Block *storage)
{
    for (size_t i = counting->block_count; i-- > 0;) {
        if (counting->blocks[i]->storage == storage) {
            return counting->blocks[i];
        }
    }
    BlockTally *block = ARENA_NEW(&counting->arena, BlockTally, 1);
    block->storage = storage;
    chain_create(&counting->arena, &block->clock, counting->listing, storage->warp_count);
    return *ARENA_PUSH(&counting->arena, counting->blocks, counting->block_count) = block;
}

void profile_block_start(Profiler *profile, const Block *block)
{
    Counting *counting = &profile->counting;
    BlockTally *tally = counting->block = find_block(counting, block);
    uint64_t cluster = block->cluster->number;
    counting_end_block(counting, tally);
    if (block->rank == 0) {
        bool is_beside =
            cluster == counting->last_cluster + 1 || cluster + 1 == counting->last_cluster;
        reuse_begin_block(&profile->used, counting->counts.sampled_blocks > 0 && is_beside);
        counting->last_cluster = cluster;
    }
    KindTally *kind = &counting->kinds[census_kind_of(&counting->census, cluster)];
    if (!kind->sites) {
        kind->sites = ARENA_NEW(&counting->arena, Site, block->launch->program->length);
    }
    kind->blocks++;
    counting->counts.sampled_blocks++;
    tally->tally = kind;
    tally->is_running = true;
    tally->progress = ((double)block->number + 0.5) / (double)volume(block->launch->grid);
    chain_begin(&tally->clock, counting->now);
}

void profile_before(Profiler *profile, const Warp *warp, const Instruction *instruction)
{
    Counting *counting = &profile->counting;
    if (counting->block->storage != warp->block) {
        counting->block = find_block(counting, warp->block);
    }
    BlockClock *clock = &counting->block->clock;
    size_t position = (size_t)(instruction - warp->launch->program->code);
    Running *running = &profile->running;
    const Step *step = running->step = &counting->listing->steps[position];
    Moment start = chain_start(clock, &clock->warps[warp->index], step, instruction);
    running->instruction = instruction;
    running->site = &counting->block->tally->sites[position];
    running->before = warp->counts;
    running->run = (StepRun){.start = start,
                             .done = start + MOMENT_CYCLES(step->latency),
                             .issued = step->pipes[PIPE_ISSUE],
                             .l1_cycles = step->pipes[PIPE_LSU] + step->pipes[PIPE_WAVEFRONTS]};
}

/* Notes that the running block works at this address, and yields its allocation's number. */
static unsigned note_place(Counting *counting, const Region *region, uint64_t address)
{
    LaunchCounts *counts = &counting->counts;
    unsigned index = 0;
    while (index < counts->buffer_count && counts->buffers[index].address != region->address) {
        index++;
    }
    if (index == MAX_USED_BUFFERS) { /* so nothing is known of its size, or of who else uses it */
        counts->buffers[--index].size = counts->buffers[MAX_USED_BUFFERS - 1].ahead = 0x1p60;
        return index;
    }
    BufferUse *buffer = &counts->buffers[index];
    if (index == counts->buffer_count) {
        *buffer = (BufferUse){.address = region->address, .size = (double)region->size};
        counts->buffer_count++;
    }
    double stray = (double)(address - region->address) - counting->block->progress * buffer->size;
    buffer->ahead = MAX(buffer->ahead, stray);
    buffer->behind = MAX(buffer->behind, -stray);
    return index;
}

static LineUse begin_use(Profiler *profile, const Region *region, uint64_t address, AccessKind kind)
{
    KindTotals *totals = &profile->counting.block->tally->totals;
    return (LineUse){.writes = kind != ACCESS_READ,
                     .skips_l1 = profile->running.step->skips_l1,
                     .now = profile->running.run.start,
                     .reuse = &totals->reuse,
                     .traffic = &totals->traffic[note_place(&profile->counting, region, address)]};
}

static void count_wavefronts(Running *running, AccessCounts *counts, Wavefronts wavefronts)
{
    counts->requests++;
    counts->wavefronts += wavefronts.needed;
    counts->least_wavefronts += wavefronts.least;
    running->run.l1_cycles += (float)(1 + wavefronts.needed);
    Moment served = running->run.start + MOMENT_L1_HIT + MOMENT_CYCLES(wavefronts.needed);
    running->run.done = MAX(running->run.done, served);
}

static void count_global(Profiler *profile, Request *request)
{
    Running *running = &profile->running;
    AccessCounts *counts = &running->site->global;
    CacheLines lines;
    request_lines(request, &lines);
    LineUse use = begin_use(profile, request->region,
                            request->addresses[first_lane(request->lanes)], request->kind);
    unsigned sectors = 0;
    for (unsigned i = 0; i < lines.count; i++) {
        use.number = lines.numbers[i];
        use.sectors = lines.sectors[i];
        reuse_note(&profile->used, &use);
        sectors += lane_count(use.sectors);
        counts->new_sectors += use.new_sectors;
        running->run.done = MAX(running->run.done, use.done);
    }
    unsigned lanes = lane_count(request->lanes);
    if (request->kind == ACCESS_UPDATE) {
        use.traffic->updates += (double)sectors * lanes / request_distinct(request);
    }
    counts->sectors += sectors;
    counts->least_sectors += MIN(sectors, howmany(lanes * request->size, SECTOR_BYTES));
    bool is_simple = lines.count == 1 && request->size <= sizeof(uint32_t);
    Wavefronts wavefronts = is_simple ? (Wavefronts){1, 1} : request_wavefronts(request);
    wavefronts.needed = MAX(wavefronts.needed, lines_wavefronts(&lines));
    count_wavefronts(running, counts, wavefronts);
    running->site->global_kind = request->kind;
    running->run.loads_global |= request->kind != ACCESS_WRITE;
    running->run.stores_global |= request->kind != ACCESS_READ;
    request->lanes = 0;
}

/* ptxas unrolls a loop that walks along a row, and then joins the accesses of its turns. */
static bool walks_through_vectors(Alignment *alignment, unsigned neighbours, const Request *request)
{
    uint64_t first = request->addresses[first_lane(request->lanes)];
    uint64_t step = first - alignment->latest;
    alignment->latest = first;
    alignment->walks |= step == (uint64_t)request->size * MIN(lane_count(neighbours), 2);
    FOR_EACH_LANE (lane, alignment->walks ? request->lanes : 0) {
        alignment->walks &= (request->addresses[lane] - first) % WIDEST_VECTOR == 0;
    }
    return alignment->walks && request->size == sizeof(uint32_t) && request->kind == ACCESS_READ;
}

/* What has been aligned every time so far is taken to be so for a reason that ptxas can see. */
static uint32_t joined_size(Alignment *alignment, const Step *step, const Request *request)
{
    uint64_t first = request->addresses[first_lane(request->lanes)];
    if (walks_through_vectors(alignment, step->neighbours, request)) {
        return WIDEST_VECTOR;
    }
    if (!alignment->is_seen) {
        alignment->is_seen = true;
        alignment->first = (uint8_t)first;
    }
    FOR_EACH_LANE (lane, alignment->varied & request->size ? 0 : request->lanes) {
        alignment->varied |= (uint8_t)request->addresses[lane] ^ alignment->first;
    }
    for (uint32_t size = WIDEST_VECTOR; size > request->size; size /= 2) {
        unsigned elements = size / request->size;
        unsigned before = (unsigned)(first % size) / request->size;
        unsigned all = (1U << elements) - 1;
        if (!(alignment->varied & (size - 1)) && elements <= NEIGHBOUR_REACH + 1 &&
            (step->neighbours >> (NEIGHBOUR_REACH - before) & all) == all) {
            return size;
        }
    }
    return request->size;
}

static void count_shared(Profiler *profile, Request *request)
{
    Running *running = &profile->running;
    if (running->step->neighbours) {
        size_t position = (size_t)(running->step - profile->counting.listing->steps);
        request->size =
            joined_size(&profile->counting.alignments[position], running->step, request);
        if (request->addresses[first_lane(request->lanes)] % request->size != 0) {
            running->site->joined++;
            running->run.issued = 0;
            running->run.done = running->run.start + MOMENT_L1_HIT;
            request->lanes = 0;
            return;
        }
    }
    count_wavefronts(running, &running->site->shared, request_wavefronts(request));
    running->site->shared_kind = request->kind;
    request->lanes = 0;
}

/* It passes L1 by, and lands during some later instruction. A request is a line's worth. */
static void count_bulk(Profiler *profile, const Touch *touch, uint64_t address)
{
    enum { LINE_SECTORS = LINE_BYTES / SECTOR_BYTES };
    Site *site = &profile->counting.block->tally
                      ->sites[touch->instruction - touch->warp->launch->program->code];
    LineUse use = begin_use(profile, touch->region, address, touch->kind);
    use.skips_l1 = true;
    site->global_kind = touch->kind;
    uint64_t last = (address + touch->size - 1) / SECTOR_BYTES;
    for (uint64_t sector = address / SECTOR_BYTES; sector <= last; sector++) {
        if (sector != profile->running.bulk_sector) {
            profile->running.bulk_sector = sector;
            use.number = sector / LINE_SECTORS;
            use.sectors = 1U << sector % LINE_SECTORS;
            reuse_note(&profile->used, &use);
            AccessCounts one = {1.0 / LINE_SECTORS, 1, 1, 1, 0, 0};
            doubles_add(&site->global, &one, sizeof one, 1);
        }
    }
}

void profile_access(Profiler *profile, const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    Running *running = &profile->running;
    uint64_t base = (touch->region ? touch->region->address : 0) + touch->base;
    if (touch->region && (touch->instruction->flags & FLAG_BULK)) {
        FOR_EACH_LANE (lane, touch->size ? lanes : 0) {
            count_bulk(profile, touch, base + offsets[lane]);
        }
        return;
    }
    if (touch->instruction != running->instruction || running->step->kind != STEP_ACCESS) {
        return;
    }
    Request *request = touch->region ? &running->global : &running->shared;
    if (request->lanes & lanes) {
        (touch->region ? count_global : count_shared)(profile, request);
    }
    if (!request->lanes) {
        request->size = touch->size;
        request->kind = touch->kind;
        request->region = touch->region;
    }
    request->lanes |= lanes;
    FOR_EACH_LANE (lane, lanes) {
        request->addresses[lane] = base + offsets[lane];
    }
}

void profile_after(Profiler *profile, const Warp *warp, const Instruction *instruction,
                   LaneMask group, LaneMask lanes)
{
    Running *running = &profile->running;
    Site *site = running->site;
    if (running->global.lanes) {
        count_global(profile, &running->global);
    }
    if (running->shared.lanes) {
        count_shared(profile, &running->shared);
    }
    site->work.flops += warp->counts.flops - running->before.flops;
    site->work.bytes_read += warp->counts.bytes_read - running->before.bytes_read;
    site->work.bytes_written += warp->counts.bytes_written - running->before.bytes_written;
    if (warp->stalled) {
        return; /* how often it polls a barrier here says nothing of a GPU */
    }
    site->runs++;
    site->threads += lane_count(group);
    site->divergent_branches += instruction->opcode == OP_BRA && lanes && lanes != group;
    BlockClock *clock = &profile->counting.block->clock;
    chain_advance(clock, &clock->warps[warp->index], running->step, instruction, &running->run);
}
