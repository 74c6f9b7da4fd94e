name: matmul
description: the product of two f32 matrices
axes:
  m: {timed: 256, max: 1024}
  n: {timed: 256, max: 1024}
  k: {timed: 128, max: 1024}
args:
  - in f32 a[m, k]
  - in f32 b[k, n]
  - out f32 c[m, n]
  - i32 m
  - i32 n
  - i32 k
constraints: ["m * n * k <= 16777216"]
min_flops: m * n * k   # half the schoolbook count, which leaves room for Strassen at these sizes
reference: reference.c
baseline: baseline.cu
