description: scaled dot-product self-attention in f16, with heads of 64 and no mask
axes:
  batch: {timed: 4, max: 4}
  heads: {timed: 16, max: 16}
  length: {timed: 8192, max: 8192}
args:
  - in f16 q[batch, heads, length, 64]
  - in f16 k[batch, heads, length, 64]
  - in f16 v[batch, heads, length, 64]
  - out f16 y[batch, heads, length, 64]
  - i32 batch
  - i32 heads
  - i32 length
min_flops: 64 * batch * heads * length * (length - 1)   # a quarter of the usual count
reference: reference.c
