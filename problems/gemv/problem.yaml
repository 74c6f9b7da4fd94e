name: gemv
description: a matrix times a vector
axes:
  rows: {timed: 512, max: 8192}
  cols: {timed: 512, max: 8192}
args:
  - in f32 a[rows, cols]
  - in f32 x[cols]
  - out f32 y[rows]
  - i32 rows
  - i32 cols
constraints: ["rows * cols <= 1048576"]
min_flops: rows * cols
reference: reference.c
baseline: baseline.cu
