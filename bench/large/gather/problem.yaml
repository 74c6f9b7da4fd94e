description: the rows of a table that the indices name
axes:
  tokens: {timed: 64}
  vocab: {timed: 64}
  dim: {timed: 1024}
args:
  - in f32 table[vocab, dim]
  - in i32 idx[tokens] within [0, vocab - 1]
  - out f32 y[tokens, dim]
  - i32 tokens
  - i32 vocab
  - i32 dim
reference: reference.c
