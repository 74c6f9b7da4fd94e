"""The Python side of a worker. src/run/worker/interpreter.h has the other."""
