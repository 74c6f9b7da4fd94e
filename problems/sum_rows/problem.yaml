name: sum_rows
description: the sum of each row
axes:
  rows: {timed: 256, max: 8192}
  cols: {timed: 1024, max: 8192}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows]
  - i32 rows
  - i32 cols
constraints: ["rows * cols <= 1048576"]
min_flops: rows * (cols - 1)
reference: reference.c
baseline: baseline.cu
