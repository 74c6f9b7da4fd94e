name: batched_matmul
description: many small matrix products
axes:
  batch: {timed: 16, max: 256}
  m: {timed: 64, max: 256}
  n: {timed: 64, max: 256}
  k: {timed: 64, max: 256}
args:
  - in f32 a[batch, m, k]
  - in f32 b[batch, k, n]
  - out f32 c[batch, m, n]
  - i32 batch
  - i32 m
  - i32 n
  - i32 k
constraints: ["batch * m * n * k <= 8388608", "batch * (m * k + k * n + m * n) <= 1048576"]
min_flops: batch * m * n * k   # half the schoolbook count
reference: reference.c
baseline: baseline.cu
