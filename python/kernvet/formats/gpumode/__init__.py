"""GPU MODE's tasks: a task.yml, with a reference.py that generates the inputs and answers them.

A task lists cases such as {m: 64, n: 128, seed: 1}, and does not say what their keys mean. runs.py
runs the generator and the reference at small cases. A key that changes a shape becomes an axis, and
the settings of the others become numbered variants. data.py makes an argument of each tensor in the
nested `data`, and importer.py puts these steps together. In the worker, reference.py and adapter.py
nest the arguments again, for `ref_kernel` and for the submission's `custom_kernel`.
"""
