axes:
  n: {timed: 16384, max: 50000}
args:
  - in f32 x[n]
  - in f32 y[n]
  - out f32 result[1]
  - scratch f32 workspace[64]
  - i32 n
reference: reference.c
reference_call: "*result = dot(x, y, n)"
call: "tiny::dot(x, y, result, workspace, n, stream)"
build: {include: [../include], sources: [../src/grid.cpp], flags: [--use_fast_math]}
