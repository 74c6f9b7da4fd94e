description: the sum of each element and its four neighbours, with zeros outside
axes:
  rows: {timed: 256}
  cols: {timed: 256}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
reference: reference.c
