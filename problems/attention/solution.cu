// In the manner of FlashAttention: scores never reach global memory. A thread keeps one query and
// its output in registers, and the block streams keys and values through shared memory, where every
// read is a broadcast. The softmax is online: sums are kept relative to the largest score so far.
constexpr int QUADS = 8; // a head's 32 floats, as float4
constexpr int THREADS = 32;
constexpr int TILE = 16; // keys

__device__ float dot(const float4 *a, const float4 *b)
{
    float sum = 0.0f;
    for (int i = 0; i < QUADS; i++) {
        sum += a[i].x * b[i].x + a[i].y * b[i].y + a[i].z * b[i].z + a[i].w * b[i].w;
    }
    return sum;
}

__device__ float4 scaled(float4 v, float factor)
{
    return make_float4(v.x * factor, v.y * factor, v.z * factor, v.w * factor);
}

__global__ void attention(const float4 *__restrict__ q, const float4 *__restrict__ k,
                          const float4 *__restrict__ v, float4 *__restrict__ y, int queries,
                          int keys)
{
    __shared__ float4 k_tile[TILE * QUADS];
    __shared__ float4 v_tile[TILE * QUADS];
    k += blockIdx.y * keys * QUADS;
    v += blockIdx.y * keys * QUADS;
    int own = blockIdx.x * THREADS + threadIdx.x;
    // Threads past the end still help with the tiles, and repeat the last query.
    int row = blockIdx.y * queries + min(own, queries - 1);
    float4 query[QUADS];
    float4 sums[QUADS] = {};
    for (int i = 0; i < QUADS; i++) {
        query[i] = scaled(q[row * QUADS + i], 0.17677669530f); // 1 / sqrt(32)
    }
    float largest = -INFINITY;
    float total = 0.0f;
    for (int start = 0; start < keys; start += TILE) {
        int count = min(TILE, keys - start);
        for (int i = threadIdx.x; i < count * QUADS; i += THREADS) {
            k_tile[i] = k[start * QUADS + i];
            v_tile[i] = v[start * QUADS + i];
        }
        __syncthreads();
        for (int key = 0; key < count; key++) {
            float score = dot(query, &k_tile[key * QUADS]);
            // Rare after the first few keys.
            if (score > largest) {
                float shrink = __expf(largest - score);
                total *= shrink;
                for (int i = 0; i < QUADS; i++) {
                    sums[i] = scaled(sums[i], shrink);
                }
                largest = score;
            }
            float weight = __expf(score - largest);
            total += weight;
            for (int i = 0; i < QUADS; i++) {
                float4 value = v_tile[key * QUADS + i];
                sums[i].x += weight * value.x;
                sums[i].y += weight * value.y;
                sums[i].z += weight * value.z;
                sums[i].w += weight * value.w;
            }
        }
        __syncthreads(); // before the tiles are overwritten
    }
    if (own < queries) {
        for (int i = 0; i < QUADS; i++) {
            y[row * QUADS + i] = scaled(sums[i], 1.0f / total);
        }
    }
}

extern "C" void solve(const float *q, const float *k, const float *v, float *y, int heads,
                      int queries, int keys)
{
    dim3 grid((queries + THREADS - 1) / THREADS, heads);
    attention<<<grid, THREADS>>>((const float4 *)q, (const float4 *)k, (const float4 *)v,
                                 (float4 *)y, queries, keys);
}
