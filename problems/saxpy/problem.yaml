name: saxpy
description: y = alpha * x + y, in place
axes:
  n: {timed: 262144, max: 1048576}
args:
  - f32 alpha ~ uniform(0.5, 2) within [-100, 100]
  - in f32 x[n]
  - inout f32 y[n]
  - i32 n
min_flops: n
reference: reference.c
baseline: baseline.cu
