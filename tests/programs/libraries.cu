#include "check.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/tabulate.h>

// Several tiles, so that blocks look back at each other's results.
constexpr int KEYS = 30000;

static void sort(const int *keys, int *sorted)
{
    size_t size = 0;
    OK(cub::DeviceRadixSort::SortKeys(nullptr, size, keys, sorted, KEYS));
    thrust::device_vector<char> scratch(size);
    OK(cub::DeviceRadixSort::SortKeys(scratch.data().get(), size, keys, sorted, KEYS));
}

int main()
{
    thrust::device_vector<int> keys(KEYS), sorted(KEYS);
    thrust::tabulate(keys.begin(), keys.end(), [] __device__(int i) { return i * 7 % KEYS; });
    EXPECT(thrust::reduce(keys.begin(), keys.end()) == KEYS / 2 * (KEYS - 1));
    sort(keys.data().get(), sorted.data().get());
    thrust::inclusive_scan(sorted.begin(), sorted.end(), sorted.begin());
    static int sums[KEYS];
    thrust::copy(sorted.begin(), sorted.end(), sums);
    for (int i = 0; i < KEYS; i++) {
        EXPECT(sums[i] == i * (i + 1) / 2);
    }
}
