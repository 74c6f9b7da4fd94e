name: double
axes:
  n: {timed: 256, max: 4096} # so that moving the data takes no time
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
reference: reference.c
