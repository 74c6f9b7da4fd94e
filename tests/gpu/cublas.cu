/*
 * A routine that the virtual GPU lacks. It is declared here because a toolkit may have the library
 * without its headers.
 */
extern "C" int cublasCreate_v2(void **handle);
extern "C" int cublasScalEx(void *handle, int n, const void *alpha, cudaDataType alpha_type,
                            void *x, cudaDataType x_type, int stride, cudaDataType execution_type);

extern "C" void solve(const float *x, float *y, int n)
{
    static void *handle;
    if (!handle) {
        cublasCreate_v2(&handle);
    }
    const float two = 2;
    cudaMemcpy(y, x, n * sizeof *x, cudaMemcpyDeviceToDevice);
    cublasScalEx(handle, n, &two, CUDA_R_32F, y, CUDA_R_32F, 1, CUDA_R_32F);
}
