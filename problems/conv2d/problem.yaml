name: conv2d
description: a 3 x 3 convolution layer over one image, padded with zeros
axes:
  channels: {timed: 4, max: 64}
  filters: {timed: 16, max: 64}
  height: {timed: 64, max: 512}
  width: {timed: 64, max: 512}
args:
  - in f32 x[channels, height, width]
  - in f32 weights[filters, channels, 3, 3]
  - out f32 y[filters, height, width]
  - i32 channels
  - i32 filters
  - i32 height
  - i32 width
constraints: ["channels * filters * height * width <= 524288"]
min_flops: channels * filters * height * width   # of 18 times that, which leaves room for Winograd
reference: reference.c
baseline: baseline.cu
