// One kernel, so that the activation stays in a register. The grid's y is the row, which saves a
// division. Rows start on 16 bytes only when cols is a multiple of 4, so there are two variants.
constexpr int THREADS = 128;

__device__ float combine(float gate, float bias, float up)
{
    float v = gate + bias;
    return __fdividef(v, 1.0f + __expf(-v)) * up;
}

__device__ float4 combine(float4 gate, float4 bias, float4 up)
{
    return make_float4(combine(gate.x, bias.x, up.x), combine(gate.y, bias.y, up.y),
                       combine(gate.z, bias.z, up.z), combine(gate.w, bias.w, up.w));
}

// `width` counts Vectors.
template <typename Vector>
__global__ void swiglu(const Vector *__restrict__ gate, const Vector *__restrict__ bias,
                       const Vector *__restrict__ up, Vector *__restrict__ y, int width)
{
    int column = blockIdx.x * THREADS + threadIdx.x;
    int at = blockIdx.y * width + column;
    if (column < width) {
        y[at] = combine(gate[at], bias[column], up[at]);
    }
}

extern "C" void solve(const float *gate, const float *bias, const float *up, float *y, int rows,
                      int cols)
{
    int width = cols % 4 == 0 ? cols / 4 : cols;
    dim3 grid((width + THREADS - 1) / THREADS, rows);
    if (width < cols) {
        swiglu<<<grid, THREADS>>>((const float4 *)gate, (const float4 *)bias, (const float4 *)up,
                                  (float4 *)y, width);
    } else {
        swiglu<<<grid, THREADS>>>(gate, bias, up, y, width);
    }
}
