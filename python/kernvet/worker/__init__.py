"""The Python side of a worker. src/worker/interpreter.h has the other."""
