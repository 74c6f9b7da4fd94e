name: max_pool
description: 3 x 3 max pooling with stride 2 and padding 1
axes:
  planes: {timed: 64, max: 512}
  height: {timed: 64, max: 1024}
  width: {timed: 64, max: 1024}
args:
  - in f32 x[planes, height, width]
  - out f32 y[planes, (height + 1) / 2, (width + 1) / 2]
  - i32 planes
  - i32 height
  - i32 width
constraints: ["planes * height * width <= 1048576"]
tolerance: {atol: 0, rtol: 0}   # values are only moved
reference: reference.c
baseline: baseline.cu
