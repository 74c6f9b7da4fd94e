name: layernorm
description: layer normalisation of each row, with scale and shift
axes:
  rows: {timed: 256, max: 4096}
  cols: {timed: 1024, min: 2, max: 8192}
args:
  - in f32 x[rows, cols]
  - in f32 gamma[cols] ~ uniform(0.5, 1.5)
  - in f32 beta[cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
  - f32 eps = 1e-5
constraints: ["rows * cols <= 1048576"]
min_flops: 2 * rows * cols
reference: reference.c
baseline: baseline.cu
