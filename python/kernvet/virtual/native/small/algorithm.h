// The least and the greatest, defined exactly as the standard has them, since kernels use them.
#pragma once

#include <cstddef>
#include <initializer_list>

namespace std
{
inline namespace small
{

template <class T> constexpr const T &min(const T &a, const T &b)
{
    return b < a ? b : a;
}

template <class T> constexpr const T &max(const T &a, const T &b)
{
    return a < b ? b : a;
}

template <class T> constexpr const T &clamp(const T &value, const T &low, const T &high)
{
    return small::min(small::max(value, low), high);
}

template <class T, size_t N> constexpr size_t size(const T (&)[N])
{
    return N;
}

} // namespace small
} // namespace std
