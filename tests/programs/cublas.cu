// cuBLAS and cuBLASLt, through NVIDIA's own headers. Small whole numbers keep the results exact.
#include "check.cuh"

#include <cmath>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_fp8.h>
#include <functional>
#include <vector>

using Values = std::vector<double>;
using Bf16 = __nv_bfloat16;
using Fp8 = __nv_fp8_e4m3;

constexpr cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
constexpr cublasStatus_t INVALID = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t UNSUPPORTED = CUBLAS_STATUS_NOT_SUPPORTED;
const float zero = 0, one = 1, two = 2, three = 3;

cublasHandle_t handle;
cublasLtHandle_t light;

Values drawn(size_t count)
{
    Values values(count);
    for (double &value : values) {
        value = rand() % 7 - 3;
    }
    return values;
}

template <class Type> Type *upload(const Values &values)
{
    std::vector<Type> host;
    for (double value : values) {
        host.push_back(Type(value));
    }
    Type *device;
    OK(cudaMalloc(&device, host.size() * sizeof(Type)));
    OK(cudaMemcpy(device, host.data(), host.size() * sizeof(Type), cudaMemcpyDefault));
    return device;
}

template <class Type> Values download(const Type *device, size_t count)
{
    std::vector<Type> host(count);
    OK(cudaMemcpy(host.data(), device, count * sizeof(Type), cudaMemcpyDefault));
    Values values;
    for (Type value : host) {
        values.push_back(double(value));
    }
    return values;
}

template <class Type> Type **listed(Type *first, int stride, int count)
{
    std::vector<Type *> host;
    for (int i = 0; i < count; i++) {
        host.push_back(first + i * stride);
    }
    Type **device;
    OK(cudaMalloc(&device, count * sizeof(Type *)));
    OK(cublasSetVector(count, sizeof(Type *), host.data(), 1, device, 1));
    return device;
}

// C = 2 op(A) op(B) + 3 C, with `gap` elements after each column.
struct Product {
    cublasOperation_t ta, tb;
    int m, n, k, gap = 0, batch = 1;
    int lda = (ta ? k : m) + gap, ldb = (tb ? n : k) + gap, ldc = m + gap;
    int sa = lda * (ta ? m : k), sb = ldb * (tb ? k : n), sc = ldc * n;
    Values a = drawn(sa * batch), b = drawn(sb * batch), c = drawn(sc * batch);

    Values expected(std::function<double(double, double, int, int)> finish = nullptr) const
    {
        Values d = c;
        for (int at = 0; at < batch * m * n; at++) {
            int item = at / (m * n), i = at % m, j = at / m % n;
            double sum = 0, &out = d[item * sc + j * ldc + i];
            for (int p = 0; p < k; p++) {
                sum += a[item * sa + (ta ? i * lda + p : p * lda + i)] *
                       b[item * sb + (tb ? p * ldb + j : j * ldb + p)];
            }
            out = finish ? finish(sum, out, i, j) : 2 * sum + 3 * out;
        }
        return d;
    }

    template <class In, class Out, class Call> bool is_given_by(Call call) const
    {
        Out *output = upload<Out>(c);
        OK(call(upload<In>(a), upload<In>(b), output));
        return download(output, c.size()) == expected();
    }
};

#define GIVES(In, Out, call)                                                                       \
    EXPECT((p.is_given_by<In, Out>([&](In *a, In *b, Out *c) { return call; })))
#define SIZES handle, p.ta, p.tb, p.m, p.n, p.k

void check_products(const Product &p)
{
    const double wide[] = {2, 3};
    const __half half[] = {2.f, 3.f};
    GIVES(float, float, cublasSgemm(SIZES, &two, a, p.lda, b, p.ldb, &three, c, p.ldc));
    GIVES(double, double, cublasDgemm_64(SIZES, wide, a, p.lda, b, p.ldb, wide + 1, c, p.ldc));
    GIVES(__half, __half, cublasHgemm(SIZES, half, a, p.lda, b, p.ldb, half + 1, c, p.ldc));
    GIVES(Bf16, float,
          cublasSgemmEx(SIZES, &two, a, CUDA_R_16BF, p.lda, b, CUDA_R_16BF, p.ldb, &three, c,
                        CUDA_R_32F, p.ldc));
    GIVES(__half, __half,
          cublasGemmEx(SIZES, &two, a, CUDA_R_16F, p.lda, b, CUDA_R_16F, p.ldb, &three, c,
                       CUDA_R_16F, p.ldc, CUDA_R_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
}

void check_batches()
{
    Product p{T, N, 4, 3, 8, 4, 3};
    const int whole[] = {2, 3};
    GIVES(float, float,
          cublasSgemmStridedBatched(SIZES, &two, a, p.lda, p.sa, b, p.ldb, p.sb, &three, c, p.ldc,
                                    p.sc, 3));
    GIVES(float, float,
          cublasSgemmBatched_64(SIZES, &two, listed(a, p.sa, 3), p.lda, listed(b, p.sb, 3), p.ldb,
                                &three, listed(c, p.sc, 3), p.ldc, 3));
    GIVES(int8_t, int,
          cublasGemmStridedBatchedEx(SIZES, whole, a, CUDA_R_8I, p.lda, p.sa, b, CUDA_R_8I, p.ldb,
                                     p.sb, whole + 1, c, CUDA_R_32I, p.ldc, p.sc, 3,
                                     CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
    GIVES(Bf16, Bf16,
          cublasGemmBatchedEx(SIZES, &two, (void **)listed(a, p.sa, 3), CUDA_R_16BF, p.lda,
                              (void **)listed(b, p.sb, 3), CUDA_R_16BF, p.ldb, &three,
                              (void **)listed(c, p.sc, 3), CUDA_R_16BF, p.ldc, 3,
                              CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    const cublasOperation_t ta[] = {T, T}, tb[] = {N, N};
    const int m[] = {4, 4}, n[] = {3, 3}, k[] = {8, 8}, ld[] = {12, 12}, ldc[] = {8, 8};
    const int sizes[] = {2, 1};
    const float alphas[] = {2, 2}, betas[] = {3, 3};
    GIVES(float, float,
          cublasSgemmGroupedBatched(handle, ta, tb, m, n, k, alphas, listed(a, p.sa, 3), ld,
                                    listed(b, p.sb, 3), ld, betas, listed(c, p.sc, 3), ldc, 2,
                                    sizes));
    GIVES(__half, __half,
          cublasGemmGroupedBatchedEx(handle, ta, tb, m, n, k, alphas, (void **)listed(a, p.sa, 3),
                                     CUDA_R_16F, ld, (void **)listed(b, p.sb, 3), CUDA_R_16F, ld,
                                     betas, (void **)listed(c, p.sc, 3), CUDA_R_16F, ldc, 2, sizes,
                                     CUBLAS_COMPUTE_32F));
    p.sb = 0; // one B for the whole batch
    GIVES(float, float,
          cublasSgemmStridedBatched(SIZES, &two, a, p.lda, p.sa, b, p.ldb, 0, &three, c, p.ldc,
                                    p.sc, 3));
}

void check_vectors()
{
    Product p{T, N, 5, 1, 7, 2, 2};
    GIVES(Bf16, float,
          cublasTSSgemvStridedBatched(handle, T, 7, 5, &two, a, p.lda, p.sa, b, 1, p.sb, &three, c,
                                      1, p.sc, 2));
    GIVES(float, float,
          cublasSgemvBatched(handle, T, 7, 5, &two, listed(a, p.sa, 2), p.lda, listed(b, p.sb, 2),
                             1, &three, listed(c, p.sc, 2), 1, 2));
    float *x = upload<float>({3, 9, -4, 9}), *y = upload<float>({1, 2, 3, 4}), result;
    float *z = upload<float>({NAN, NAN, NAN, NAN});
    OK(cublasSgemv(handle, N, 2, 2, &one, y, 2, x, -2, &zero, z, 1));
    EXPECT(download(z, 2) == Values({5, 4}));
    OK(cublasSgeam(handle, T, N, 2, 2, &two, y, 2, &zero, nullptr, 2, z, 2));
    EXPECT(download(z, 4) == Values({2, 6, 4, 8}));
    OK(cublasSger(handle, 2, 2, &one, x, 2, y, 1, z, 2));
    EXPECT(download(z, 4) == Values({5, 2, 10, 0}));
    OK(cublasScopy(handle, 4, y, -1, z, 1));
    OK(cublasSaxpy(handle, 2, &two, x, 2, z, 1));
    OK(cublasSscal(handle, 2, &three, z, 3));
    EXPECT(download(z, 4) == Values({30, -5, 2, 3}));
    EXPECT(!cublasSdot(handle, 2, x, 2, y, 1, &result) && result == -5);
    EXPECT(!cublasSnrm2(handle, 2, x, 2, &result) && result == 5);
    EXPECT(!cublasSdot(handle, 0, x, 1, y, 1, &result) && result == 0);
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSasum(handle, 4, x, 1, z));
    OK(cublasSscal(handle, 1, z, y + 1, 1));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    EXPECT(!cublasGetVector(1, sizeof result, y + 1, 1, &result, 1) && result == 50);
}

// What becomes of 1 + 2^-9 + 2^-20, or of its multiple.
double rounded(cublasComputeType_t compute, cublasGemmAlgo_t algorithm = CUBLAS_GEMM_DEFAULT,
               double scale = 1)
{
    float *a = upload<float>({scale * (1 + 0x1p-9 + 0x1p-20)}), *c = upload<float>({0});
    OK(cublasGemmEx(handle, N, N, 1, 1, 1, &one, a, CUDA_R_32F, 1, upload<float>({1}), CUDA_R_32F,
                    1, &zero, c, CUDA_R_32F, 1, compute, algorithm));
    return download(c, 1)[0];
}

void check_rounding()
{
    const double exact = 1 + 0x1p-9 + 0x1p-20, ten_bits = 1 + 0x1p-9;
    EXPECT(rounded(CUBLAS_COMPUTE_32F) == exact);
    EXPECT(rounded(CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_GEMM_DEFAULT, 0x1p20) == 0x1p20 * ten_bits);
    EXPECT(rounded(CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_GEMM_DEFAULT, 0x1p20) == INFINITY);
    EXPECT(rounded(CUBLAS_COMPUTE_32F_FAST_16BF) == 1);
    EXPECT(rounded(CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP) == ten_bits);
    OK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
    EXPECT(rounded(CUBLAS_COMPUTE_32F) == ten_bits);
    EXPECT(rounded(CUBLAS_COMPUTE_32F_PEDANTIC) == exact);
    OK(cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH));
    // Each sixteen of these add too little to change an f16 sum of 4096.
    Values terms(1024, 0.0625);
    terms[0] = 4096;
    __half *a = upload<__half>(terms), *b = upload<__half>(Values(1024, 1));
    __half *c = upload<__half>({0}), scalars[] = {1.f, 0.f};
    OK(cublasHgemm(handle, N, N, 1, 1, 1024, scalars, a, 1, b, 1024, scalars + 1, c, 1));
    EXPECT(download(c, 1)[0] == 4096);
    OK(cublasSgemmEx(handle, N, N, 1, 1, 1024, &one, a, CUDA_R_16F, 1, b, CUDA_R_16F, 1024, &zero,
                     c, CUDA_R_16F, 1));
    EXPECT(download(c, 1)[0] == 4160);
}

// The same product for cuBLASLt. In row order each layout describes the transpose.
struct Matmul {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayout_t layouts[4];

    Matmul(const Product &p, cudaDataType in, cudaDataType c, cudaDataType d, bool by_rows = false)
    {
        OK(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        set(CUBLASLT_MATMUL_DESC_TRANSA, int(p.ta) ^ by_rows);
        set(CUBLASLT_MATMUL_DESC_TRANSB, int(p.tb) ^ by_rows);
        layouts[0] = layout(p, in, p.lda - p.gap, p.ta ? p.m : p.k, p.sa, by_rows);
        layouts[1] = layout(p, in, p.ldb - p.gap, p.tb ? p.k : p.n, p.sb, by_rows);
        layouts[2] = layout(p, c, p.m, p.n, p.sc, false);
        layouts[3] = layout(p, d, p.m, p.n, p.sc, false);
    }

    static cublasLtMatrixLayout_t layout(const Product &p, cudaDataType type, int length, int lines,
                                         int64_t stride, bool by_rows)
    {
        cublasLtMatrixLayout_t made;
        int order = by_rows ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL;
        OK(cublasLtMatrixLayoutCreate(&made, type, by_rows ? lines : length,
                                      by_rows ? length : lines, length + p.gap));
        OK(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, 4));
        OK(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &p.batch, 4));
        OK(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                            &stride, 8));
        return made;
    }

    template <class Type> void set(cublasLtMatmulDescAttributes_t attribute, Type value)
    {
        OK(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof value));
    }

    cublasStatus_t run(void *a, void *b, void *c, void *d, const float *alpha = &two)
    {
        cublasLtMatmulPreference_t preference;
        cublasLtMatmulHeuristicResult_t found;
        size_t bytes = BYTES;
        int count = -1;
        OK(cublasLtMatmulPreferenceCreate(&preference));
        OK(cublasLtMatmulPreferenceSetAttribute(
            preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes));
        cublasStatus_t status =
            cublasLtMatmulAlgoGetHeuristic(light, &operation, layouts[0], layouts[1], layouts[2],
                                           layouts[3], preference, 1, &found, &count);
        OK(cublasLtMatmulPreferenceDestroy(preference));
        EXPECT(count == !status);
        return status ? status
                      : cublasLtMatmul(light, &operation, alpha, a, layouts[0], b, layouts[1],
                                       &three, c, layouts[2], d, layouts[3], &found.algo,
                                       device_ints(), bytes, 0);
    }
};

template <class In, class Addend, class Out>
Values outcome(Matmul &matmul, const Product &p, const float *alpha = &two)
{
    Out *d = upload<Out>(p.c);
    OK(matmul.run(upload<In>(p.a), upload<In>(p.b), upload<Addend>(p.c), d, alpha));
    return download(d, p.c.size());
}

void check_epilogues()
{
    Product p{N, T, 5, 3, 4, 1, 2};
    Matmul by_rows(p, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, true);
    GIVES(__half, float, by_rows.run(a, b, c, c));
    Matmul matmul(p, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
    Values bias = drawn(p.m), alphas = drawn(p.m);
    matmul.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, upload<float>(bias));
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU_BIAS);
    Values got = outcome<float, float, float>(matmul, p);
    Values wanted = p.expected([&](double sum, double c, int i, int) {
        double x = 2 * sum + 3 * c + bias[i];
        return x / (1 + exp(-1.5957691216 * x - 0.0713548163 * x * x * x));
    });
    for (size_t i = 0; i < got.size(); i++) {
        EXPECT(fabs(got[i] - wanted[i]) < 1e-6);
    }
    matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS);
    matmul.set(CUBLASLT_MATMUL_DESC_POINTER_MODE,
               CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    got = outcome<float, float, float>(matmul, p, upload<float>(alphas));
    EXPECT(got == p.expected([&](double sum, double c, int i, int) {
        return fmax(alphas[i] * sum + 3 * c + bias[i], 0);
    }));
    void *kept;
    size_t size;
    OK(cublasLtMatmulDescGetAttribute(&matmul.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &kept,
                                      sizeof kept, &size));
    EXPECT(size == sizeof kept && download((float *)kept, p.m) == bias);
}

void check_fp8()
{
    Product p{T, N, 16, 3, 32};
    Matmul matmul(p, CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_8F_E4M3);
    float *scales = upload<float>({0.5, 4, 8, 0});
    matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales);
    matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales + 1);
    matmul.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, scales + 2);
    matmul.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, scales + 3);
    double largest = 0;
    Values got = outcome<Fp8, Bf16, Fp8>(matmul, p);
    EXPECT(got == p.expected([&](double sum, double c, int, int) {
        largest = fmax(largest, fabs(4 * sum + 3 * c));
        return double(Fp8(8 * (4 * sum + 3 * c)));
    }));
    EXPECT(8 * largest > 448 && download(scales + 3, 1)[0] == largest);

    Matmul outer(p, CUDA_R_8F_E4M3, CUDA_R_32F, CUDA_R_32F);
    Values rows = drawn(p.m), columns = drawn(p.n);
    outer.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, upload<float>(rows));
    outer.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, upload<float>(columns));
    outer.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    outer.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    got = outcome<Fp8, float, float>(outer, p);
    EXPECT(got == p.expected([&](double sum, double c, int i, int j) {
        return 2 * rows[i] * columns[j] * sum + 3 * c;
    }));

    Matmul fast(p, CUDA_R_8F_E4M3, CUDA_R_32F, CUDA_R_32F);
    p.a.assign(p.a.size(), 1), p.b.assign(p.b.size(), 1), p.c.assign(p.c.size(), 0);
    p.a[0] = p.b[0] = 256;
    EXPECT((outcome<Fp8, float, float>(fast, p)[0] == 2 * (65536 + 31)));
    fast.set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t(1));
    EXPECT((outcome<Fp8, float, float>(fast, p)[0] == 2 * (65536 + 24)));
}

// A graph keeps a host's alpha as it was, and reads its operands when it runs.
void check_capture()
{
    cudaStream_t stream = side_stream();
    float *x = upload<float>({1, 2}), *y = upload<float>({0}), alpha = 2;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    OK(cublasSetStream(handle, stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cublasSgemm(handle, N, N, 1, 1, 2, &alpha, x, 1, x, 2, &one, y, 1));
    OK(cublasSscal(handle, 2, &alpha, x, 1));
    OK(cudaStreamEndCapture(stream, &graph));
    alpha = 7;
    EXPECT(download(y, 1)[0] == 0);
    OK(cudaGraphInstantiate(&instance, graph, 0));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(instance, stream));
    OK(cudaGraphLaunch(instance, stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(download(y, 1)[0] == 2 * 5 + 2 * 20);
    OK(cublasSetStream(handle, nullptr));
}

void check_refusals()
{
    float *a = upload<float>(drawn(1024)), *c = upload<float>(Values(1024, 5));
    auto mixed = [&](cudaDataType in, cudaDataType out, cublasComputeType_t compute, int ld = 8) {
        return cublasGemmEx(handle, T, N, 4, 4, 4, &one, a, in, ld, a, in, ld, &zero, c, out, 4,
                            compute, CUBLAS_GEMM_DEFAULT);
    };
    EXPECT(cublasSgemm(handle, T, N, 2, 2, 4, &one, a, 2, a, 4, &zero, c, 2) == INVALID);
    EXPECT(cublasSgemm(handle, N, T, 2, 4, 2, &one, a, 2, a, 2, &zero, c, 2) == INVALID);
    EXPECT(cublasSgemm(handle, N, N, 4, 2, 2, &one, a, 4, a, 2, &zero, c, 2) == INVALID);
    EXPECT(cublasSgemm(handle, N, N, 2, -1, 2, &one, a, 2, a, 2, &zero, c, 2) == INVALID);
    EXPECT(cublasSgemm(handle, N, N, 2, 2, 2, nullptr, a, 2, a, 2, &zero, c, 2) == INVALID);
    EXPECT(cublasSgemv(handle, N, 2, 2, &one, a, 2, a, 0, &zero, c, 1) == INVALID);
    EXPECT(cublasSgeam(handle, T, N, 2, 2, &one, c, 2, &zero, a, 2, c, 2) == INVALID);
    EXPECT(cublasSetWorkspace(handle, a + 1, 1024) == INVALID);
    EXPECT(cublasSscal(nullptr, 1, &two, c, 1) == CUBLAS_STATUS_NOT_INITIALIZED);
    EXPECT(mixed(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_16F) == UNSUPPORTED);
    EXPECT(mixed(CUDA_R_16F, CUDA_R_16BF, CUBLAS_COMPUTE_32F) == UNSUPPORTED);
    EXPECT(mixed(CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F) == UNSUPPORTED);
    EXPECT(mixed(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 6) == UNSUPPORTED);
    auto fp8 = [&](Product p, cudaDataType in = CUDA_R_8F_E4M3, int offset = 0) {
        return Matmul(p, in, CUDA_R_32F, CUDA_R_32F).run(a + offset, a, c, c);
    };
    EXPECT(fp8({N, N, 16, 16, 16}) == UNSUPPORTED && fp8({T, T, 16, 16, 16}) == UNSUPPORTED);
    EXPECT(fp8({T, N, 16, 16, 24}) == UNSUPPORTED && fp8({T, N, 3, 16, 16}) == UNSUPPORTED);
    EXPECT(fp8({T, N, 16, 16, 16}, CUDA_R_8F_E5M2) == UNSUPPORTED);
    EXPECT(fp8({T, N, 16, 16, 16}, CUDA_R_8F_E4M3, 1) == UNSUPPORTED);
    Matmul matmul({N, N, 2, 3, 4}, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
    cublasLtMatmulAlgo_t unset = {};
    cublasLtMatrixLayout_t *of = matmul.layouts;
    EXPECT(cublasLtMatmul(light, &matmul.operation, &one, a, of[0], a, of[1], &zero, c, of[2], c,
                          of[3], &unset, nullptr, 0, 0) == INVALID);
    EXPECT(cublasLtMatrixLayoutSetAttribute(of[0], CUBLASLT_MATRIX_LAYOUT_LD, &one, 4) == INVALID);
    matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, T);
    EXPECT(matmul.run(a, a, c, c) == INVALID);
    EXPECT(strcmp(cublasGetStatusName(INVALID), "CUBLAS_STATUS_INVALID_VALUE") == 0);
    EXPECT(download(c, 1024) == Values(1024, 5) && cudaGetLastError() == cudaSuccess);
}

void make_mistake(char **arguments)
{
    float *a = upload<float>(drawn(COUNT)), *c = upload<float>(drawn(16)), host[16] = {};
    auto square = [&](const float *in, float *out, int ldc = 4) {
        cublasSgemm(handle, N, N, 4, 4, 4, &one, in, 4, in, 4, &zero, out, ldc);
    };
    if (asked(arguments, "overrun")) {
        square(a, c, 5);
    } else if (asked(arguments, "host-matrix")) {
        square(host, c);
    } else if (asked(arguments, "host-alpha")) {
        cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
        square(a, c);
    } else if (asked(arguments, "in-place")) {
        square(a, a + 15);
    } else if (asked(arguments, "overlapping-batch")) {
        cublasSgemmStridedBatched(handle, N, N, 2, 2, 2, &one, a, 2, 4, a, 2, 4, &zero, c, 2, 3, 2);
    } else if (asked(arguments, "wrong-stream")) {
        set<<<BLOCKS, THREADS, 0, side_stream()>>>((int *)a, 0);
        square(a, c);
    } else if (asked(arguments, "small-workspace")) {
        cublasSetWorkspace(handle, device_ints(), BYTES + 256);
        square(a, c);
    } else if (asked(arguments, "gradient")) {
        Matmul matmul({N, N, 4, 4, 4}, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
        matmul.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DGELU);
        matmul.run(a, a, c, c);
    } else if (asked(arguments, "refusals")) {
        check_refusals();
    }
}

int main(int, char **arguments)
{
    OK(cublasCreate(&handle));
    OK(cublasLtCreate(&light));
    if (arguments[1]) {
        make_mistake(arguments);
        return 0;
    }
    for (int form = 0; form < 4; form++) {
        cublasOperation_t ta = form & 1 ? T : N, tb = form & 2 ? T : N;
        for (const Product &p : {Product{ta, tb, 5, 3, 21, 2}, Product{ta, tb, 1, 6, 4},
                                 Product{ta, tb, 6, 1, 4}, Product{ta, tb, 3, 4, 1}}) {
            check_products(p);
        }
    }
    // Blocks of one matrix may interleave, and an empty sum only scales C.
    float *blocks = upload<float>({2, 5, 3, 7});
    OK(cublasSgemm(handle, N, T, 1, 2, 1, &one, blocks, 2, upload<float>({1, 4}), 2, &one,
                   blocks + 1, 2));
    OK(cublasSgeam(handle, N, N, 1, 2, &one, blocks + 1, 2, &one, blocks, 2, blocks, 2));
    OK(cublasSgemm(handle, N, N, 2, 2, 0, &one, nullptr, 2, nullptr, 1, &two, blocks, 2));
    EXPECT(download(blocks, 4) == Values({18, 14, 36, 30}));
    check_batches();
    check_vectors();
    check_rounding();
    check_epilogues();
    check_fp8();
    check_capture();
    OK(cublasLtDestroy(light));
    OK(cublasDestroy(handle));
}
