// Stands in for <ATen/AccumulateType.h> and <ATen/OpMathType.h>.
#pragma once

#include "options.h"

namespace at
{

template <class T> using opmath_type = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

template <class T, bool on_device>
using acc_type = std::conditional_t<
    std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t,
    std::conditional_t<std::is_same_v<T, float> && !on_device, double, opmath_type<T>>>;

} // namespace at
