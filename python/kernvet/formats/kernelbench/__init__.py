"""KernelBench: a PyTorch `Model` with `get_inputs`, and candidates that define `ModelNew`.

Such a problem states one huge shape, as numbers in its source. program.py rewrites the source so
that those numbers can change, sample.py runs the model on the meta device, and exploring.py finds
which numbers are axes. learning.py falls back by steps where that fails. The model's parameters
become arguments (bindings.py), so that the judge varies them as it does the inputs. importer.py
puts these steps together. In the worker, reference.py runs the model, and adapter.py builds the
candidate with the same parameters.
"""
