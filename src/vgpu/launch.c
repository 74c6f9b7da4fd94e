#include "vgpu/launch.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/param.h>

static void name_position(const uint32_t size[3], uint64_t number, char *text, size_t capacity)
{
    int axes = size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1;
    for (int axis = 0; axis < axes; axis++) {
        text_append(text, capacity, "%s%u",
                    axis       ? ", "
                    : axes > 1 ? "("
                               : "",
                    coordinate(size, number, axis));
    }
    text_append(text, capacity, "%s", axes > 1 ? ")" : "");
}

void launch_name_thread(const Launch *launch, uint64_t block, uint32_t thread, char *text,
                        size_t size)
{
    text_copy(text, size, "thread ");
    name_position(launch->block, thread, text, size);
    text_append(text, size, " of block ");
    name_position(launch->grid, block, text, size);
}

static const char *broken_limit(const Launch *launch)
{
    const uint32_t *grid = launch->grid;
    const uint32_t *block = launch->block;
    const PtxFunction *kernel = launch->program->kernel;
    const uint64_t *required = kernel->required_block;
    if (!grid[0] || !grid[1] || !grid[2] || !block[0] || !block[1] || !block[2]) {
        return "a size is zero";
    }
    if (MAX(block[0], block[1]) > MAX_BLOCK_THREADS || block[2] > MAX_BLOCK_Z ||
        volume(block) > MAX_BLOCK_THREADS) {
        return "a block may have at most 1024 threads, and 64 along z";
    }
    if (grid[0] > MAX_GRID_X || grid[1] > MAX_GRID_YZ || grid[2] > MAX_GRID_YZ) {
        return "a grid may have at most 2147483647 blocks along x, and 65535 along y and z";
    }
    if ((kernel->max_threads && volume(block) > kernel->max_threads) ||
        (required[0] &&
         (required[0] != block[0] || required[1] != block[1] || required[2] != block[2]))) {
        return "the block does not fit the kernel's __launch_bounds__";
    }
    const uint32_t *cluster = launch->cluster;
    for (int axis = 0; axis < 3; axis++) {
        if (!cluster[axis] || cluster[axis] > MAX_CLUSTER_BLOCKS || grid[axis] % cluster[axis] ||
            volume(cluster) > MAX_CLUSTER_BLOCKS) {
            return "a cluster may have at most 16 blocks, and must divide the grid";
        }
    }
    if (launch->workspace && volume(grid) > launch_capacity(launch)) {
        return "a cooperative launch may have only as many blocks as can run at once";
    }
    if (launch->program->static_shared_bytes > DEFAULT_SHARED_BYTES) {
        return "a kernel may declare at most 48 KiB of shared memory";
    }
    if (launch->dynamic_shared_bytes > launch->program->max_dynamic_shared_bytes) {
        return "more than 48 KiB of shared memory in all must be allowed by cudaFuncSetAttribute";
    }
    return NULL;
}

bool launch_is_valid(const Launch *launch, Error *error)
{
    const char *limit = broken_limit(launch);
    return !limit ||
           error_set(error, ERROR_CANDIDATE,
                     "the launch of %s<<<(%u, %u, %u), (%u, %u, %u), %" PRIu64 ">>> fails: %s",
                     launch->program->name, launch->grid[0], launch->grid[1], launch->grid[2],
                     launch->block[0], launch->block[1], launch->block[2],
                     launch->dynamic_shared_bytes, limit);
}

uint64_t launch_capacity(const Launch *launch)
{
    uint64_t shared = launch->program->static_shared_bytes + launch->dynamic_shared_bytes;
    int each = gpu_blocks_per_multiprocessor(launch->model, volume(launch->block), shared);
    return (uint64_t)launch->model->multiprocessors * (uint64_t)MAX(1, each);
}
