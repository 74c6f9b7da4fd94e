/* Declared here because a toolkit may have the library without its headers. */
extern "C" int cublasCreate_v2(void **handle);
extern "C" int cublasSscal_v2(void *handle, int n, const float *alpha, float *x, int stride);

extern "C" void solve(const float *x, float *y, int n)
{
    static void *handle;
    if (!handle) {
        cublasCreate_v2(&handle);
    }
    const float two = 2;
    cudaMemcpy(y, x, n * sizeof *x, cudaMemcpyDeviceToDevice);
    cublasSscal_v2(handle, n, &two, y, 1);
}
