name: sort
description: each row in rising order
axes:
  rows: {timed: 512, max: 2048}
  cols: {timed: 64, max: 1024}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
constraints: ["rows * cols * cols <= 4194304"]
tolerance: {atol: 0, rtol: 0}   # values are only moved
reference: reference.c
baseline: baseline.cu
