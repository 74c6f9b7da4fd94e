name: softmax
axes:
  rows: {timed: 256, max: 4096}
  cols: {timed: 1024, max: 8192}
args:
  - in f32 x[rows, cols] ~ normal(0, 1)
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
constraints: ["rows * cols <= 2097152"]
reference: reference.c
baseline: slow.cu
min_flops: rows * (cols - 1)   # the additions in the denominators
