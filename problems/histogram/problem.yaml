name: histogram
description: how often each value occurs
axes:
  n: {timed: 262144, max: 1048576}
  bins: {timed: 256, max: 4096}
args:
  - in i32 x[n] within [0, bins - 1]
  - zeroed i32 counts[bins]
  - i32 n
  - i32 bins
reference: reference.c
baseline: baseline.cu
