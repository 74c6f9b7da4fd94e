name: transpose
axes:
  rows: {timed: 512, max: 2048}
  cols: {timed: 1024, max: 2048}
args:
  - in f32 x[rows, cols]
  - out f32 y[cols, rows]
  - i32 rows
  - i32 cols
reference: reference.c   # with no baseline, rewrites are timed against it
