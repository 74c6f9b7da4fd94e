"""Stands in for LeetGPU's `core.challenge_base`."""

from collections.abc import Sequence
from dataclasses import dataclass


class ChallengeBase:
    def __init__(self, device: str = "cpu") -> None:
        self.device = device


@dataclass
class RandTensor:
    shape: Sequence[int]
    low: float = 0.0
    high: float = 1.0
    dtype: str = "float32"


@dataclass
class RandnTensor:
    shape: Sequence[int]
    mean: float = 0.0
    std: float = 1.0
    dtype: str = "float32"


@dataclass
class RandIntTensor:
    shape: Sequence[int]
    low: int
    high: int
    dtype: str = "int32"


@dataclass
class FullTensor:
    shape: Sequence[int]
    value: float = 0.0
    dtype: str = "float32"


@dataclass
class OutTensor:
    shape: Sequence[int]
    dtype: str = "float32"
