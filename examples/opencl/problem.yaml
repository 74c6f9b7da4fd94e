extends: ../softmax
baseline: slow.cl
