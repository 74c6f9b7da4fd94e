# Each row of x, reversed and doubled. Every file here solves it in another language.
axes:
  rows: {timed: 64, max: 200}
  cols: 128
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
reference: reference.c
