"""What a "random" float input holds. In SOL-ExecBench that depends on its name."""

from __future__ import annotations

import re
from typing import Any

from kernvet.formats.core.cost import multiplies_tensors
from kernvet.formats.core.values import Values

_RANGES = (
    (r"(rope_)?(cos|sin)|(cos|sin)_cached", (-1, 1), (-1, 1)),
    (r"(\w*_)?(r?std|var|variance)\d*", (0.1, 2), (0.1, 1e3)),
    (r"A_log", (-5, -1), (-5, -1)),
    (r"g", (-5, 0), (-5, 0)),
)
_WEIGHTS = r"weight\d*|\w*_(weights?|projs?|weight_matrix)\d*"


def unnamed_values(tensor: dict[str, Any], reference: str) -> Values:
    """In attention, products of huge inputs leave f32 no digits for the softmax to tell apart."""
    is_attention = "softmax" in reference and multiplies_tensors(reference)
    return Values(within=(-8, 8) if is_attention and len(tensor["shape"]) > 1 else None)


def structure_of(name: str, tensor: dict[str, Any], extents: list[str]) -> str | None:
    description = (tensor.get("description") or "").lower()
    is_square = len(extents) > 1 and extents[-1] == extents[-2]
    says_causal = "causal" in description and "attention mask" in description
    if is_square and (says_causal or name in ("attention_mask", "causal_mask")):
        return "causal"
    says_binary = re.search(r"binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked", description)
    if re.fullmatch(r"(x|text|aspect_ratio|drop|attention)_mask", name) or (
        name.endswith("_mask") and says_binary
    ):
        return "binary"
    if name == "A_cumsum":
        return "decay"
    says_softmax = "softmax" in description and "output" in description
    if says_softmax or re.fullmatch(r"(attn|attention|routing)_weights", name):
        return "softmax"
    return None


def values_of(name: str, sizes: list[int], reference: str) -> Values | None:
    """What an input's name says, given its sizes in the first workload."""
    # The site fills these with ones, which lets a kernel ignore them.
    if re.fullmatch(r"\w*norm\d*_weight", name):
        return Values(("uniform", 0.5, 1.5))
    # It gives any A the range of a decay rate, which a matrix product has no use for.
    if name == "A" and "exp" in reference:
        return Values(("uniform", -1, -0.001), (-1, -0.001))
    for pattern, typical, promised in _RANGES:
        if re.fullmatch(pattern, name):
            return Values(("uniform", *typical), promised)
    if len(sizes) > 1 and re.fullmatch(_WEIGHTS, name):
        return Values(("normal", 0, f"{sizes[-1] ** -0.5:.4g}"))
    return None
