// Stands in for <torch/extension.h>.
#pragma once

#include "library.h"
#include "pybind.h"

namespace torch
{

template <class F> F wrap_pybind_function(F function)
{
    return function;
}

namespace cuda
{
inline void synchronize(int64_t = -1)
{
    kernvet::ask("synchronize", {});
}
} // namespace cuda

} // namespace torch

#ifdef KERNVET_WANTS_PYTHON
#include "python_variable.h"
#endif
