name: relu
description: max(x, 0) of each element
axes:
  n: {timed: 262144, max: 2097152}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
reference: reference.c
baseline: baseline.cu
