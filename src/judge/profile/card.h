/* How fast each of the GPUs is that the virtual one can stand for. */
#ifndef KERNVET_JUDGE_PROFILE_CARD_H
#define KERNVET_JUDGE_PROFILE_CARD_H

#include "contract/gpu_model.h"

typedef struct {
    int architecture;
    const char *name;
    double gigahertz;
    double dram_gigabytes; /* each second, at the pins */
    double l2_gigabytes;   /* each second, to all multiprocessors */
    double l1_kilobytes;   /* with shared memory */
    double l2_cycles;      /* that a load takes */
    double dram_cycles;
    /* Threads that a multiprocessor serves in a cycle. */
    double fma_lanes;
    double alu_lanes;
    double fp16_lanes;
    double fp64_lanes;
    /* Its FLOP of f16 in a cycle, with sums of f32: by mma, and by its best instruction. */
    double mma_flops;
    double tensor_flops;
    double fetch_cycles; /* for an instruction that is not cached; 0 where no cost has been seen */
} Card;

/* Every GpuModel has one. */
const Card *card_of(int architecture);

static inline double card_hertz(const Card *card)
{
    return card->gigahertz * 1e9;
}

/* Of all its multiprocessors together, in a second. */
static inline double card_cycles(const Card *card)
{
    return card_hertz(card) * gpu_model(card->architecture)->multiprocessors;
}

#endif
