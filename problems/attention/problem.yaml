name: attention
description: scaled dot-product attention, with heads of 32 and no mask
axes:
  heads: {timed: 4, max: 32}
  queries: {timed: 128, max: 512}
  keys: {timed: 96, max: 512}
args:
  - in f32 q[heads, queries, 32]
  - in f32 k[heads, keys, 32]
  - in f32 v[heads, keys, 32]
  - out f32 y[heads, queries, 32]
  - i32 heads
  - i32 queries
  - i32 keys
constraints: ["heads * queries * keys <= 131072"]
min_flops: 32 * heads * queries * (keys - 1)   # a quarter of the usual count; one key needs none
reference: reference.c
baseline: baseline.cu
