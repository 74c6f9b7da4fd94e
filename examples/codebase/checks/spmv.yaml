axes:
  rows: {timed: 256, max: 1000}
  cols: {timed: 256, max: 1000}
  nnz: {timed: 4096, max: 10000}
args:
  - in i32 offsets[rows + 1] ~ offsets(nnz)
  - in i32 columns[nnz] within [0, cols - 1]
  - in f32 values[nnz]
  - in f32 x[cols]
  - out f32 y[rows]
  - i32 rows
reference: reference.c
reference_call: "spmv(offsets, columns, values, x, y, rows)"
call: "tiny::spmv(offsets, columns, values, x, y, rows, stream)"
build: {include: [../include], sources: [../src/grid.cpp]}
