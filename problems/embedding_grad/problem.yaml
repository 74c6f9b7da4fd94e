name: embedding_grad
description: the gradient of an embedding table, summed over repeated tokens
axes:
  tokens: {timed: 1024, max: 8192}
  dim: {timed: 128, max: 1024}
  vocab: {timed: 1024, max: 131072}
args:
  - in f32 grad[tokens, dim]
  - in i32 idx[tokens] within [0, vocab - 1]
  - zeroed f32 table[vocab, dim]
  - i32 tokens
  - i32 dim
  - i32 vocab
constraints: ["tokens * dim <= 524288", "vocab * dim <= 524288"]
deterministic: false
reference: reference.c
baseline: baseline.cu
