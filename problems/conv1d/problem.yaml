name: conv1d
description: a filter slid along a signal, without padding
axes:
  n: {timed: 131072, max: 524288}
  taps: {timed: 15, max: 64}
args:
  - in f32 x[n + taps - 1]
  - in f32 weights[taps]
  - out f32 y[n]
  - i32 n
  - i32 taps
constraints: ["n * taps <= 4194304"]
min_flops: n   # an FFT needs fewer than n * taps
reference: reference.c
baseline: baseline.cu
