"""What the importers for LeetGPU and Tensara share.

Neither site declares shapes: a problem is a signature, a reference, some test cases and a
statement. `translate` learns the rest from those; `running` is what the workers then call.
"""
