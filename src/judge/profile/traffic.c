/*
 * What the caches keep. Within a block: a cache holds what was used in the last so many cycles, and
 * that window is as long as its size allows (Denning's working set). Between blocks: those of one
 * wave fetch from DRAM only once what they have in common, and so do all the waves if they move
 * through a buffer in a band that fits in L2.
 */
#include "judge/profile/estimate.h"

#include <math.h>

/* Of a cache's size, what is left for data that is used again. An A100's L2 has two copies. */
#define L2_SHARE 0.6
#define L1_SHARE 0.9

/* The bytes that one block has used in the last `window` cycles. */
static double working_set(const LaunchCounts *launch, double window)
{
    const Reuse *reuse = &launch->reuse;
    double cycles = fmax(launch->chain.cycles, 1);
    double held = reuse->new_lines * fmin(window, cycles);
    for (int bucket = 1; bucket < REUSE_BUCKETS; bucket++) {
        held += reuse->lines[bucket] * fmin(ldexp(0.75, bucket), window);
    }
    return fmin(held / cycles, reuse->new_lines) * LINE_BYTES / launch_blocks(launch);
}

/* The bytes that blocks read again after a cache with so much room for each has dropped them. */
static double dropped_bytes(const LaunchCounts *launch, double room)
{
    double sectors = 0;
    for (int bucket = 1; bucket < REUSE_BUCKETS; bucket++) {
        double least = working_set(launch, ldexp(0.5, bucket));
        double most = working_set(launch, ldexp(1, bucket));
        if (most > room) {
            sectors +=
                launch->reuse.sectors[bucket] * (least < room ? (most - room) / (most - least) : 1);
        }
    }
    return sectors * SECTOR_BYTES;
}

/* What a buffer would cost if each block had to fetch all that its neighbour has not. */
static double unshared_bytes(const SectorsUsed *footprint, double blocks)
{
    double common = footprint->compared > 0 ? footprint->common / footprint->compared : 0;
    return footprint->sectors * SECTOR_BYTES * fmax(1 - common, 1 / blocks);
}

static double band_of(const BufferUse *buffer, double blocks)
{
    double used = unshared_bytes(&buffer->traffic.read, blocks) +
                  unshared_bytes(&buffer->traffic.written, blocks);
    return fmin(fmin(buffer->behind + buffer->ahead, buffer->size), used);
}

/* `lost` is the share of a band that has left L2 when the next wave wants it. */
static double dram_bytes(const BufferUse *buffer, const SectorsUsed *footprint, double blocks,
                         double waves, double lost)
{
    double again = lost * band_of(buffer, blocks) * fmax(waves - 1, 0);
    return fmin(unshared_bytes(footprint, blocks), buffer->size + again);
}

static double l1_bytes(const Card *card, const LaunchCounts *launch, double resident)
{
    double shared = resident * (launch->shared_bytes + RESERVED_SHARED_BYTES);
    return L1_SHARE * (card->l1_kilobytes * 1024 - shared);
}

/* Small tables stay in L1 from one block to the next. */
static double kept_between_blocks(const BufferUse *buffer, const GpuModel *model, double l1)
{
    double read = buffer->traffic.read.sectors * SECTOR_BYTES;
    return buffer->size < l1 / 4 ? fmax(read - buffer->size * model->multiprocessors, 0) : 0;
}

Traffic traffic_of(const Card *card, const LaunchCounts *launch, double resident, uint32_t cached)
{
    const GpuModel *model = gpu_model(card->architecture);
    const BufferUse *end = launch->buffers + launch->buffer_count;
    double blocks = launch_blocks(launch);
    double together = fmin(resident * model->multiprocessors, blocks);
    double l1 = l1_bytes(card, launch, resident);
    double l2 = L2_SHARE * model->l2_bytes;
    double bands = 0;
    for (const BufferUse *buffer = launch->buffers; buffer < end; buffer++) {
        bool is_reused = buffer->traffic.read.sectors * SECTOR_BYTES > 1.5 * buffer->size;
        bands += is_reused ? band_of(buffer, blocks) : 0;
    }
    double lost = fmin(fmax(bands / l2 - 1, 0), 1);
    const AccessCounts *accesses = launch->activity.accesses;
    double first_reads = accesses[GLOBAL_LOAD].new_sectors * SECTOR_BYTES;
    double dropped = dropped_bytes(launch, l1 / resident);
    Traffic traffic = {.l2_read = first_reads + dropped,
                       .l2_written =
                           (accesses[GLOBAL_STORE].sectors + accesses[GLOBAL_ATOMIC].sectors) *
                           SECTOR_BYTES};
    for (const BufferUse *buffer = launch->buffers; buffer < end; buffer++, cached >>= 1) {
        const BufferTraffic *own = &buffer->traffic;
        double waves = blocks / together;
        traffic.l2_read -= fmin(kept_between_blocks(buffer, model, l1), traffic.l2_read);
        traffic.dram_read += cached & 1 ? 0 : dram_bytes(buffer, &own->read, blocks, waves, lost);
        traffic.dram_written += dram_bytes(buffer, &own->written, blocks, waves, lost);
    }
    /* Blocks that have their data in common have its room in L2, and its misses, in common too. */
    double own_share = fmin(traffic.dram_read / fmax(first_reads, 1), 1);
    if (own_share > 0) {
        traffic.dram_read +=
            own_share * fmin(dropped, dropped_bytes(launch, l2 / together / own_share));
    }
    return traffic;
}

static double bytes_used(const LaunchCounts *launch)
{
    double bytes = launch->kind == WORK_KERNEL
                       ? 0
                       : launch->activity.bytes_read + launch->activity.bytes_written;
    for (uint32_t i = 0; i < launch->buffer_count; i++) {
        const BufferUse *buffer = &launch->buffers[i];
        double sectors = buffer->traffic.read.sectors + buffer->traffic.written.sectors;
        bytes += fmin(buffer->size, sectors * SECTOR_BYTES);
    }
    return bytes;
}

/* A call begins with an empty L2, as a timed one does. */
uint32_t traffic_cached(const Card *card, const LaunchCounts *launches, size_t count)
{
    enum { FURTHEST_BACK = 64 };
    const LaunchCounts *launch = &launches[count];
    double room = L2_SHARE * gpu_model(card->architecture)->l2_bytes;
    uint32_t cached = 0;
    for (size_t back = 1; back <= MIN(count, FURTHEST_BACK); back++) {
        const LaunchCounts *earlier = launch - back;
        room -= bytes_used(earlier);
        for (uint32_t i = 0; room > 0 && i < earlier->buffer_count; i++) {
            for (uint32_t j = 0; j < launch->buffer_count; j++) {
                cached |= (uint32_t)(earlier->buffers[i].address == launch->buffers[j].address)
                          << j;
            }
        }
    }
    return cached;
}
