name: sum
description: the sum of a whole vector
axes:
  n: {timed: 262144, max: 2097152}
args:
  - in f32 x[n]
  - out f32 total[1]
  - i32 n
min_flops: n - 1
reference: reference.c
baseline: baseline.cu
