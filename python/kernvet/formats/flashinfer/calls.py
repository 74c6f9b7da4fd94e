"""What a reference and a solution take, and what they give back."""

from __future__ import annotations

from typing import Any

from kernvet.calling import Call
from kernvet.errors import Faulty
from kernvet.formats.core.axes import variant_of


def inputs_of(plan: dict[str, Any], call: Call) -> dict[str, Any]:
    """By the definition's names, and in its order."""
    scalars = plan["variants"][variant_of(call.axes)]
    inputs = {
        name: call.values[argument] if argument else scalars[name]
        for name, argument in plan["inputs"].items()
    }
    inputs |= {name: inputs[name].view(()) for name in plan["rankless_inputs"]}
    return inputs | {
        name: bool(inputs[name]) for name in plan["booleans"] if type(inputs[name]) is int
    }


def outputs_of(plan: dict[str, Any], returned: Any) -> tuple[Any, ...]:
    """In the definition's order, from one value, a sequence, or a dict by name."""
    names = list(plan["outputs"])
    if isinstance(returned, dict):
        returned = [returned[name] for name in names if name in returned]
    if not isinstance(returned, (tuple, list)):
        returned = [] if returned is None else [returned]
    if len(returned) != len(names):
        raise Faulty(f"it returns {len(returned)} values, but the outputs are {', '.join(names)}")
    return tuple(returned)
