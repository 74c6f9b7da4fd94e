name: matmul_f16
description: the product of two f16 matrices, summed in f32
axes:
  m: {timed: 256, max: 1024}
  n: {timed: 128, max: 1024}
  k: {timed: 128, max: 1024}
args:
  - in f16 a[m, k]
  - in f16 b[k, n]
  - out f16 c[m, n]
  - i32 m
  - i32 n
  - i32 k
constraints: ["m * n * k <= 8388608"]
min_flops: m * n * k   # half the schoolbook count, which leaves room for Strassen at these sizes
reference: reference.c
baseline: baseline.cu
