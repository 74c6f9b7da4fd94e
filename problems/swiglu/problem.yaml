name: swiglu
description: silu(gate + bias) * up, fused
axes:
  rows: {timed: 256, max: 4096}
  cols: {timed: 512, max: 8192}
args:
  - in f32 gate[rows, cols]
  - in f32 bias[cols]
  - in f32 up[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
constraints: ["rows * cols <= 524288"]
min_flops: 2 * rows * cols
reference: reference.c
baseline: baseline.cu
