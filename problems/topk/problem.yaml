name: topk
description: the k largest of each row, falling, and their columns
axes:
  rows: {timed: 64, max: 2048}
  cols: {timed: 1024, max: 8192}
  k: {timed: 8, max: 32}
args:
  - in f32 x[rows, cols]
  - out f32 values[rows, k]
  - out i32 indices[rows, k]
  - i32 rows
  - i32 cols
  - i32 k
constraints: ["k <= cols", "rows * cols <= 524288", "rows * cols * k <= 2097152"]
tolerance: {atol: 0, rtol: 0}   # values are only moved
reference: reference.c
baseline: baseline.cu
check: {source: check.c, outputs: [indices]}
