"""Stands in for Tensara's `problem`, which is not in the repository that holds the problems."""

import zlib
from typing import Any

import torch

# The site keeps unsigned integers wider than a byte in signed tensors.
_TENSOR_TYPES = {
    "double": "float64",
    "float16": "float16",
    "float8": "float8_e4m3fn",
    "float4": "uint8",
    "uint8_t": "uint8",
    "int": "int32",
    "uint32_t": "int32",
    "size_t": "int64",
    "uint64_t": "int64",
}


class Problem:
    parameters: list[dict[str, Any]]

    def __init__(self, name: str, time_limit: int = 0) -> None:
        self.name = name
        self.time_limit = time_limit

    def param_dtype(self, key: int | str) -> Any:
        by_name = {parameter["name"]: parameter for parameter in self.parameters}
        parameter = self.parameters[key] if isinstance(key, int) else by_name[key]
        return getattr(torch, _TENSOR_TYPES.get(parameter["type"], "float32"))

    def get_extra_params(self, test_case: dict[str, Any]) -> list[Any]:
        return []

    @staticmethod
    def get_seed(text: str) -> int:
        """Any seed will do: the cases are studied, and never run."""
        return zlib.crc32(text.encode())
