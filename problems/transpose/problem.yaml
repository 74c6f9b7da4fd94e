name: transpose
description: the transpose of a matrix
axes:
  rows: {timed: 512, max: 8192}
  cols: {timed: 512, max: 8192}
args:
  - in f32 x[rows, cols]
  - out f32 y[cols, rows]
  - i32 rows
  - i32 cols
constraints: ["rows * cols <= 1048576"]
tolerance: {atol: 0, rtol: 0}   # values are only moved
reference: reference.c
baseline: baseline.cu
