#include "check.cuh"

#include <cassert>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

__global__ void sum_tiles(int *x)
{
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    x[cg::this_grid().thread_rank()] = cg::reduce(tile, (int)tile.thread_rank(), cg::plus<int>());
}

__global__ void read_across_grid(int *x, int *y)
{
    cg::grid_group grid = cg::this_grid();
    int i = grid.thread_rank();
    x[i] = i;
    grid.sync();
    y[i] = x[COUNT - 1 - i] + i;
}

__global__ void count_cluster(int *x)
{
#if __CUDA_ARCH__ >= 900
    x[cg::this_grid().thread_rank()] = cg::this_cluster().num_blocks();
#endif
}

__global__ void use_builtins(int limit)
{
    int *cell = (int *)malloc(sizeof(int));
    *cell = threadIdx.x + 40;
    assert(*cell < limit);
    printf("%s %d %.1f\n", "cell", *cell, 0.5);
    free(cell);
}

static void extended_launch(int *x)
{
    cudaLaunchAttribute priority = {};
    priority.id = cudaLaunchAttributePriority;
    cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, side_stream(), &priority, 1};
    OK(cudaLaunchKernelEx(&config, sum_tiles, x));
    EXPECT(all_equal(x, 120));
    int grid = 0, block = 0;
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, sum_tiles));
    EXPECT(grid > 0 && block > 0 && block % 32 == 0);
}

static void cluster_launch(int *x)
{
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, 0, &cluster, 1};
    OK(cudaLaunchKernelEx(&config, count_cluster, x));
    EXPECT(all_equal(x, 4));
}

int main(int, char **arguments)
{
    int *x = device_ints(), *y = device_ints();
    extended_launch(x);
    use_builtins<<<1, 1>>>(asked(arguments, "assertion") ? 0 : 100);
    OK(cudaDeviceSynchronize());
    if (asked(arguments, "cluster")) {
        cluster_launch(x);
    }
    if (asked(arguments, "cooperative")) {
        void *both[] = {&x, &y};
        OK(cudaLaunchCooperativeKernel((void *)read_across_grid, BLOCKS, THREADS, both));
        EXPECT(all_equal(y, COUNT - 1));
    }
}
