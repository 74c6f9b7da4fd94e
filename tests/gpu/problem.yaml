name: double
axes:
  n: {timed: 524288, max: 1048576} # small enough for the L2 to hold
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
reference: reference.c
