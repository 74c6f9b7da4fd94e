"""KernelBench: a PyTorch `Model` with `get_inputs`, and candidates that define `ModelNew`."""

from kernvet.formats.kernelbench.importer import translate

__all__ = ["translate"]
