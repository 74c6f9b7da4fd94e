#include "vgpu/exec/launch.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/param.h>

static void name_position(const uint32_t size[3], uint64_t number, char *text, size_t capacity)
{
    if (size[1] == 1 && size[2] == 1) {
        text_append(text, capacity, "%u", coordinate(size, number, 0));
        return;
    }
    text_append(text, capacity, "(%u, %u", coordinate(size, number, 0),
                coordinate(size, number, 1));
    if (size[2] > 1) {
        text_append(text, capacity, ", %u", coordinate(size, number, 2));
    }
    text_append(text, capacity, ")");
}

void launch_name_thread(const Launch *launch, uint64_t block, uint32_t thread, char *text,
                        size_t size)
{
    text_copy(text, size, "thread ");
    name_position(launch->block, thread, text, size);
    text_append(text, size, " of block ");
    name_position(launch->grid, block, text, size);
}

static bool check_sizes(const Launch *launch, Error *error)
{
    const uint32_t *grid = launch->grid;
    const uint32_t *block = launch->block;
    const PtxFunction *kernel = launch->program->kernel;
    const uint64_t *required = kernel->required_block;
    if (!grid[0] || !grid[1] || !grid[2] || !block[0] || !block[1] || !block[2]) {
        return error_set(error, ERROR_CANDIDATE, "a size is zero");
    }
    if (MAX(block[0], block[1]) > MAX_BLOCK_THREADS || block[2] > MAX_BLOCK_Z ||
        volume(block) > MAX_BLOCK_THREADS) {
        return error_set(error, ERROR_CANDIDATE,
                         "a block may have at most 1024 threads, and 64 along z");
    }
    if (grid[0] > MAX_GRID_X || grid[1] > MAX_GRID_YZ || grid[2] > MAX_GRID_YZ) {
        return error_set(
            error, ERROR_CANDIDATE,
            "a grid may have at most 2147483647 blocks along x, and 65535 along y and z");
    }
    if ((kernel->max_threads && volume(block) > kernel->max_threads) ||
        (required[0] &&
         (required[0] != block[0] || required[1] != block[1] || required[2] != block[2]))) {
        return error_set(error, ERROR_CANDIDATE,
                         "the block does not fit the kernel's __launch_bounds__");
    }
    return true;
}

static bool check_shared_memory(const Launch *launch, Error *error)
{
    if (launch->program->static_shared_bytes > DEFAULT_SHARED_BYTES) {
        return error_set(error, ERROR_CANDIDATE,
                         "a kernel may declare at most 48 KiB of shared memory");
    }
    return launch->dynamic_shared_bytes <= launch->program->max_dynamic_shared_bytes ||
           error_set(
               error, ERROR_CANDIDATE,
               "more than 48 KiB of shared memory in all must be allowed by cudaFuncSetAttribute");
}

uint64_t launch_most_threads(const Program *program)
{
    uint64_t bound = program->kernel->max_threads;
    return MIN(bound ? bound : MAX_BLOCK_THREADS,
               MIN(gpu_warps_by_registers(program->needs.registers), MAX_BLOCK_WARPS) * WARP_LANES);
}

static bool check_registers(const Launch *launch, Error *error)
{
    uint64_t most = launch_most_threads(launch->program);
    return volume(launch->block) <= most ||
           error_set(error, ERROR_CANDIDATE,
                     "ptxas gives a thread %u registers, so a block may have at most %" PRIu64
                     " threads; with __launch_bounds__(%" PRIu64 ") it would use fewer",
                     launch->program->needs.registers, most, volume(launch->block));
}

static bool check_cluster(const Launch *launch, Error *error)
{
    const uint32_t *cluster = launch->cluster;
    const PtxFunction *kernel = launch->program->kernel;
    for (int axis = 0; axis < 3; axis++) {
        if (!cluster[axis] || cluster[axis] > MAX_CLUSTER_BLOCKS ||
            launch->grid[axis] % cluster[axis] || volume(cluster) > MAX_CLUSTER_BLOCKS) {
            return error_set(error, ERROR_CANDIDATE,
                             "a cluster may have at most 16 blocks, and must divide the grid");
        }
        if (kernel->required_cluster[axis] && kernel->required_cluster[axis] != cluster[axis]) {
            return error_set(error, ERROR_CANDIDATE,
                             "the cluster differs from the kernel's __cluster_dims__");
        }
    }
    if (volume(cluster) > 1 && !launch->has_clusters) {
        return error_set(error, ERROR_CANDIDATE, "there are no clusters before sm_90 (see --arch)");
    }
    if (kernel->max_cluster && volume(cluster) > kernel->max_cluster) {
        return error_set(error, ERROR_CANDIDATE,
                         "the cluster does not fit the kernel's __launch_bounds__");
    }
    return volume(cluster) <= PORTABLE_CLUSTER_BLOCKS || launch->program->allows_large_clusters ||
           error_set(error, ERROR_CANDIDATE,
                     "a cluster of more than 8 blocks must be allowed by "
                     "cudaFuncAttributeNonPortableClusterSizeAllowed");
}

static bool check_cooperation(const Launch *launch, Error *error)
{
    return !launch->workspace || volume(launch->grid) <= launch_capacity(launch) ||
           error_set(error, ERROR_CANDIDATE,
                     "a cooperative launch may have only as many blocks as can run at once, which "
                     "is %" PRIu64,
                     launch_capacity(launch));
}

RuntimeStatus launch_check(const Launch *launch, Error *error)
{
    static const struct {
        bool (*holds)(const Launch *, Error *);
        RuntimeStatus otherwise;
    } limits[] = {{check_sizes, STATUS_INVALID_CONFIGURATION},
                  {check_shared_memory, STATUS_INVALID_CONFIGURATION},
                  {check_registers, STATUS_OUT_OF_RESOURCES},
                  {check_cluster, STATUS_INVALID_CLUSTER},
                  {check_cooperation, STATUS_COOPERATIVE_TOO_LARGE}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (!limits[i].holds(launch, error)) {
            error_prefix(
                error, "the launch of %s<<<(%u, %u, %u), (%u, %u, %u), %" PRIu64 ">>> fails: ",
                launch->program->name, launch->grid[0], launch->grid[1], launch->grid[2],
                launch->block[0], launch->block[1], launch->block[2], launch->dynamic_shared_bytes);
            return limits[i].otherwise;
        }
    }
    return STATUS_SUCCESS;
}

uint64_t launch_capacity(const Launch *launch)
{
    const Program *program = launch->program;
    int each = gpu_blocks_per_multiprocessor(
        launch->model, volume(launch->block), program->needs.registers,
        program->static_shared_bytes + launch->dynamic_shared_bytes);
    return (uint64_t)launch->model->multiprocessors * (uint64_t)MAX(1, each);
}
