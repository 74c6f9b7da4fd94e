/* kernvet's own OpenCL kernels. The judge builds them as it would a candidate; a worker runs them.
 */
#ifndef KERNVET_RUN_WORKER_OPENCL_KERNELS_H
#define KERNVET_RUN_WORKER_OPENCL_KERNELS_H

/* Makes kernvet-worker a compiler for the device whose number follows. */
#define OPENCL_COMPILE_FLAG "--opencl="

enum { OPENCL_FLOPS_PER_STEP = 4 * 16 * 2 };

/* `arithmetic` is the probe too: after no steps, it stores 4 at the start of the buffer. */
static const char opencl_kernels[] =
    "__kernel void arithmetic(__global float16 *out, uint steps) {\n"
    "    float16 x = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);\n"
    "    x = (x + (float)(get_global_id(0) & 255)) / 1024;\n"
    "    float16 a = x + 0.25f, b = x + 0.75f, c = x + 1, d = x + 2;\n"
    "    for (uint i = 0; i < steps; i++) {\n"
    "        a = a * x + x, b = b * x + x, c = c * x + x, d = d * x + x;\n"
    "    }\n"
    "    if (get_global_id(0) == 0 || a.s0 < 0) *out = a + b + c + d;\n"
    "}\n"
    "__kernel void copy(__global float4 *memory, uint count) {\n"
    "    memory[count + get_global_id(0)] = memory[get_global_id(0)];\n"
    "}\n";

#endif
