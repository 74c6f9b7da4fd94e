name: argmax
description: where each row's largest element first stands
axes:
  rows: {timed: 256, max: 8192}
  cols: {timed: 1024, max: 8192}
args:
  - in f32 x[rows, cols]
  - out i32 indices[rows]
  - i32 rows
  - i32 cols
constraints: ["rows * cols <= 1048576"]
reference: reference.c
baseline: baseline.cu
