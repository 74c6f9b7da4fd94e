"""Verifying objects that live in the calling process: functions, classes and modules.

A candidate must run in a sandbox, so functions.py writes each side down as a source file, the two
making a KernelBench pair. examples.py turns example tensors into axes and a `get_inputs`,
extraction.py turns the objects into statements, and keeping.py gives those a lasting place, with
copies of the user's own packages. The files that result call restoring.py.
"""
