"""LeetGPU's and Tensara's problems: a signature, a reference, some test cases and a statement.

Neither site declares shapes. leetgpu.py and tensara.py each present a problem as a `Site`
(model.py), and the rest is shared. learning.py fits each buffer's extents to the cases, and takes
from the statement the promises that the cases bear out. It then narrows the shapes until the
reference takes all that are tried, or else keeps to the site's own cases. importer.py writes the
result. In the worker, reference.py and adapter.py give each tensor the shape that the site does.
"""
