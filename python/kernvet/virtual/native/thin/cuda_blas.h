// The cuBLAS handles that PyTorch lends to extensions: see src/cudart/vendor/blas/handles.c.
// cuda_symbols.cpp includes this too, so each function is kept even if this unit never calls it.
#pragma once

struct cublasContext;
struct cublasLtContext;

extern "C" {
void *kernvet_current_stream();
cublasContext *kernvetBlasHandleOfPyTorch(bool sets_up, void *stream);
}

namespace at::cuda
{

// Later versions of PyTorch have the parameter, with a default.
[[gnu::used]] inline cublasContext *getCurrentCUDABlasHandle(bool setup)
{
    return kernvetBlasHandleOfPyTorch(setup, kernvet_current_stream());
}

[[gnu::used]] inline cublasContext *getCurrentCUDABlasHandle()
{
    return getCurrentCUDABlasHandle(true);
}

[[gnu::used]] inline cublasLtContext *getCurrentCUDABlasLtHandle()
{
    return reinterpret_cast<cublasLtContext *>(getCurrentCUDABlasHandle(true));
}

} // namespace at::cuda
