// usage: host KERNEL N REPEATS. Prints the least seconds for a launch, and the output's sum.
#include "kernels.h"

#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

int main(int, char **arguments)
{
    const std::map<std::string, decltype(&matmul)> kernels = {
        {"matmul", matmul}, {"softmax", softmax}, {"reduction", reduction}, {"stencil", stencil}};
    int n = atoi(arguments[2]);
    std::vector<float> values((size_t)n * n);
    size_t bytes = values.size() * sizeof(float);
    for (size_t i = 0; i < values.size(); i++) {
        values[i] = i % 16 / 16.0f;
    }
    float *buffers[3];
    for (float *&buffer : buffers) {
        cudaMalloc(&buffer, bytes);
        cudaMemcpy(buffer, values.data(), bytes, cudaMemcpyHostToDevice);
    }
    double least = 1e9;
    for (int repeat = 0; repeat < atoi(arguments[3]); repeat++) {
        auto start = std::chrono::steady_clock::now();
        kernels.at(arguments[1])<<<n * n / 256, 256>>>(buffers[0], buffers[1], buffers[2], n);
        cudaDeviceSynchronize();
        least = std::min(
            least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    cudaMemcpy(values.data(), buffers[2], bytes, cudaMemcpyDeviceToHost);
    double sum = 0;
    for (float value : values) {
        sum += value;
    }
    printf("%g %.9g\n", least, sum);
}
