/* The instructions that span the blocks of a cluster. */
#include "vgpu/exec/cluster.h"
#include "vgpu/exec/events.h"
#include "vgpu/ops/async.h"
#include "vgpu/ops/scalar.h"

static void release_if_complete(Cluster *cluster)
{
    uint32_t live = 0;
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        FOR_EACH_LANE (index, cluster->blocks[rank]->live_warps) {
            live += lane_count(cluster->blocks[rank]->warps[index].live);
        }
    }
    if (cluster->arrived >= live) {
        cluster->arrived = 0;
        cluster->generation++;
    }
}

/* Two places by turns, so that a late waiter does not learn of the next round's arrivals. */
static const void *meeting_place(const Cluster *cluster, uint32_t generation)
{
    return (const char *)cluster + generation % 2;
}

static const Instruction *run_arrive(Warp *warp, const Instruction *instruction)
{
    Cluster *cluster = warp->block->cluster;
    if (warp->launch->observer) {
        observe_cluster_arrival(warp, instruction->flags & FLAG_RELEASE);
        observe_signal(warp, meeting_place(cluster, cluster->generation));
    }
    warp->cluster_generation = cluster->generation;
    warp->block->progressed = true;
    cluster->arrived += lane_count(warp->mask);
    release_if_complete(cluster);
    return instruction + 1;
}

/* Runs again and again until the barrier completes, giving way each time. */
static const Instruction *run_wait(Warp *warp, const Instruction *instruction)
{
    Cluster *cluster = warp->block->cluster;
    if (cluster->generation == warp->cluster_generation) {
        release_if_complete(cluster); /* threads may have ended meanwhile */
    }
    if (cluster->generation == warp->cluster_generation) {
        return cluster_wait_a_turn(warp, instruction,
                                   "some threads never arrive at the cluster's barrier");
    }
    if (warp->launch->observer) {
        observe_signal_seen(warp, meeting_place(cluster, warp->cluster_generation));
    }
    return instruction + 1;
}

void decode_cluster_barrier(Decoder *decoder)
{
    take(decoder, "aligned");
    TAKE_CHOICE(decoder, "release", "acquire");
    decoder->instruction->flags |= take(decoder, "relaxed") ? 0 : FLAG_RELEASE;
    decoder->instruction->run =
        TAKE_REQUIRED(decoder, "arrive", "wait") == 0 ? run_arrive : run_wait;
    decoder->program->communicates = true;
}

static const Instruction *run_map(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t address = lane_read(warp, instruction->in[0], lane);
        uint64_t rank = (uint32_t)address >> CLUSTER_RANK_SHIFT;
        uint64_t new_rank = lane_read(warp, instruction->in[1], lane) & UINT8_MAX;
        uint64_t mapped = address ^ (rank ^ new_rank) << CLUSTER_RANK_SHIFT;
        lane_write(warp, instruction->out, lane, instruction->opcode == OP_MAPA ? mapped : rank);
    }
    return instruction + 1;
}

void decode_mapa(Decoder *decoder)
{
    take_space(decoder);
    PtxType type = take_type(decoder);
    bool maps = decoder->instruction->opcode == OP_MAPA;
    DECODE_LANEWISE(decoder, NULL, maps ? type : PTX_U32, type, maps ? PTX_U32 : PTX_NONE);
    decoder->instruction->run = run_map;
}
