name: double
axes:
  n: {timed: 512, max: 600}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
reference: reference.c
