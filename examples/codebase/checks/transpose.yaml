axes:
  rows: {timed: 128, max: 512, multiple: 16}
  cols: {timed: 128, max: 512, multiple: 16}
args:
  - in f32 x[rows, cols]
  - out f32 y[cols, rows]
  - i32 rows
  - i32 cols
reference: reference.c
reference_call: "transpose(x, y, rows, cols)"
call: "transpose<float, 16><<<dim3(cols / 16, rows / 16), dim3(16, 16), 0, stream>>>(x, y, rows, cols)"
