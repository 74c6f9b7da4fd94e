"""FlashInfer-Bench's and SOL-ExecBench's definitions, with their workloads.

A definition states its axes and shapes, so they are read (files.py, axes.py) and not learnt. What
it leaves unsaid is which values are valid: row offsets must rise, and indices must lie in a pool.
inputs.py settles that from recorded tensors, from names, or by watching the definition's own
generator, and importer.py puts these steps together. In the worker, reference.py makes such values
and runs the reference, and adapter.py calls a solution.
"""
