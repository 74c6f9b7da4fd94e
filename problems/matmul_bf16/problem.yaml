name: matmul_bf16
description: a times the transpose of b in bf16, summed in f32, as in a linear layer
axes:
  m: {timed: 256, max: 1024}
  n: {timed: 128, max: 1024}
  k: {timed: 128, max: 1024, multiple: 8}   # so that every row starts on 16 bytes
args:
  - in bf16 a[m, k]
  - in bf16 b[n, k]
  - out bf16 c[m, n]
  - i32 m
  - i32 n
  - i32 k
constraints: ["m * n * k <= 8388608"]
min_flops: m * n * k   # half the schoolbook count, which leaves room for Strassen at these sizes
reference: reference.c
baseline: baseline.cu
