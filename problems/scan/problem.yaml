name: scan
description: the inclusive prefix sums of a vector
axes:
  n: {timed: 262144, max: 1048576}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
min_flops: n - 1
reference: reference.c
baseline: baseline.cu
