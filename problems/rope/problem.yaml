name: rope
description: rotary position embedding, from tables of cosines and sines
axes:
  tokens: {timed: 256, max: 2048}
  heads: {timed: 8, max: 64}
  pairs: {timed: 64, max: 128}   # half of a head's size
args:
  - in f32 x[tokens, heads, 2 * pairs]
  - in f32 cosines[tokens, pairs] ~ uniform(-1, 1) within [-1, 1]
  - in f32 sines[tokens, pairs] ~ uniform(-1, 1) within [-1, 1]
  - out f32 y[tokens, heads, 2 * pairs]
  - i32 tokens
  - i32 heads
  - i32 pairs
constraints: ["tokens * heads * pairs <= 262144"]
min_flops: 4 * tokens * heads * pairs
reference: reference.c
baseline: baseline.cu
