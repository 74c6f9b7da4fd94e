#pragma once

// The sum over each group of WIDTH neighbouring lanes. The whole warp must call it.
template <int WIDTH, typename T> __device__ T group_sum(T value)
{
    for (int offset = WIDTH / 2; offset > 0; offset /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, offset);
    }
    return value;
}
