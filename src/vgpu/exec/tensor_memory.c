#include "vgpu/exec/tensor_memory.h"

#include "vgpu/exec/cluster.h"

TensorMemory *tensor_memory_of(Block *block)
{
    if (!block->tensor) {
        block->tensor = allocate_zeroed(sizeof *block->tensor);
    }
    return block->tensor;
}

void tensor_memory_start(Block *block)
{
    TensorMemory *memory = block->tensor;
    if (memory) {
        memset(memory->allocations, 0, sizeof memory->allocations);
        memory->is_relinquished = false;
        memory->meetings = memory->meeting_warps = 0;
    }
}

/* Blocks that share a multiprocessor share its columns, and only then may the first not be 0. */
static uint32_t first_choice(const Block *block, uint32_t columns)
{
    const Launch *launch = block->launch;
    uint64_t multiprocessors = (uint64_t)launch->model->multiprocessors;
    if (MIN(volume(launch->grid), launch_capacity(launch)) <= multiprocessors) {
        return 0;
    }
    return (uint32_t)random_mix(launch->schedule + block->cluster->number) * columns;
}

static bool is_free(const TensorMemory *memory, uint32_t first, uint32_t columns)
{
    bool found = true;
    for (uint32_t column = first; column < first + columns; column += TENSOR_UNIT) {
        found &= !memory->allocations[column / TENSOR_UNIT];
    }
    return found;
}

static void mark(TensorMemory *memory, uint32_t first, uint32_t columns, const Instruction *owner)
{
    for (uint32_t column = first; column < first + columns; column += TENSOR_UNIT) {
        memory->allocations[column / TENSOR_UNIT] = owner;
    }
}

bool tensor_memory_allocate(Block *block, const Instruction *instruction, uint32_t columns,
                            uint32_t *first)
{
    TensorMemory *memory = tensor_memory_of(block);
    uint32_t choice = first_choice(block, columns);
    for (uint32_t step = 0; step < TENSOR_COLUMNS; step += columns) {
        *first = (choice + step) % TENSOR_COLUMNS;
        if (!is_free(memory, *first, columns)) {
            continue;
        }
        mark(memory, *first, columns, instruction);
        for (int lane = 0; lane < TENSOR_LANES; lane++) {
            memset(&memory->cells[lane][*first], block->launch->memory->fill,
                   columns * sizeof(uint32_t));
        }
        return true;
    }
    return false;
}

void tensor_memory_free(Block *block, TensorArea area)
{
    mark(block->tensor, area.first, area.columns, NULL);
}

bool tensor_memory_holds(const Block *block, TensorArea area)
{
    bool holds = block->tensor && range_holds(TENSOR_COLUMNS, area.first, area.columns);
    for (uint32_t unit = area.first / TENSOR_UNIT;
         holds && unit * TENSOR_UNIT < area.first + area.columns; unit++) {
        holds = block->tensor->allocations[unit] != NULL;
    }
    return holds;
}

bool tensor_memory_check_freed(const Block *block, Finding *fault)
{
    for (int unit = 0; block->tensor && unit < TENSOR_UNITS; unit++) {
        if (block->tensor->allocations[unit]) {
            fault->kind = FINDING_SYNC;
            error_format(&fault->error, ERROR_CANDIDATE,
                         "a block ends, and no tcgen05.dealloc has freed the tensor memory that "
                         "it allocated here\nin kernel %s",
                         block->launch->program->name);
            error_locate_instruction(&fault->error, block->tensor->allocations[unit]);
            return false;
        }
    }
    return true;
}
