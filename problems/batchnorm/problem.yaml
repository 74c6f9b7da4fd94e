name: batchnorm
description: batch normalisation of each channel, by the batch's own statistics
axes:
  batch: {timed: 8, max: 64}
  channels: {timed: 64, max: 512}
  area: {timed: 256, min: 2, max: 4096}   # height times width
args:
  - in f32 x[batch, channels, area]
  - in f32 gamma[channels] ~ uniform(0.5, 1.5)
  - in f32 beta[channels]
  - out f32 y[batch, channels, area]
  - i32 batch
  - i32 channels
  - i32 area
  - f32 eps = 1e-5
constraints: ["batch * channels * area <= 524288", "batch * area <= 16384"]
min_flops: 2 * batch * channels * area
reference: reference.c
baseline: baseline.cu
