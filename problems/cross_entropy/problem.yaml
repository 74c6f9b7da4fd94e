name: cross_entropy
description: the cross-entropy loss of each row of logits against its label
axes:
  rows: {timed: 256, max: 4096}
  classes: {timed: 1000, max: 8192}
args:
  - in f32 logits[rows, classes]
  - in i32 labels[rows] within [0, classes - 1]
  - out f32 losses[rows]
  - i32 rows
  - i32 classes
constraints: ["rows * classes <= 1048576"]
min_flops: rows * (classes - 1)
reference: reference.c
baseline: baseline.cu
