name: gelu
description: GELU of each element, in its tanh form
axes:
  n: {timed: 262144, max: 1048576}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
min_flops: n
reference: reference.c
baseline: baseline.cu
