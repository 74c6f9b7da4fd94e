name: calibration
axes:
  n: {timed: 3600, max: 20000}
args:
  - in u32 x[n]
  - out u32 y[n]
  - i32 n
reference: baseline.c
