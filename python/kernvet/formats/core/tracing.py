"""Watches PyTorch's operators, to learn where values come from and what a model does.

The judge may put its own values into an input that is plain random numbers. Any other input has a
structure, such as being positive definite, which must be kept.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from kernvet.containers import tensors_in
from kernvet.dispatch import COPIES, Observer, is_view, name_of, operands_of, storage_of
from kernvet.formats.core.cost import multiplications
from kernvet.formats.core.probing import TooLarge
from kernvet.formats.core.values import Origin

_FACTORIES = {"randn", "rand", "empty", "zeros", "ones", "full", "randint", "randperm"}
_JOINS_BITS = {"bitwise_or", "bitwise_or_", "__or__", "__ior__"}


class Tracer(Observer):
    """Raises TooLarge before more than `budget` elements in all are allocated."""

    def __init__(self, budget: float = math.inf) -> None:
        super().__init__()
        self.read: set[int] = set()  # storages
        self.written: set[int] = set()
        self.steps: list[tuple[int, int]] = []  # the elements and FLOP of each operator
        self.random_operator: str | None = None
        self.dtypes: set[Any] = set()  # of all that was read or written
        self._budget = self._largest = budget
        self._origins: dict[int, Origin] = {}
        self._blanks: dict[int, str] = {}
        self._draws = itertools.count()
        self._feeds_others: set[int] = set()  # draws
        self._pins: dict[int, Any] = {}  # so that no storage's address is used twice

    def origin(self, tensor: Any) -> Origin | None:
        """None if nothing random went into it."""
        return self._origins.get(storage_of(tensor))

    def blank(self, tensor: Any) -> str | None:
        """Whether it is "empty" or "zeros", as it was made."""
        return self._blanks.get(storage_of(tensor))

    def plain_origins(self, tensors: list[Any]) -> list[Origin | None]:
        """None for those that were computed, that another was made from, or that it repeats."""
        origins = [_if_plain(self.origin(tensor)) for tensor in tensors]
        counts = Counter(origin.draw for origin in origins if origin)
        tied = {draw for draw, count in counts.items() if count > 1}
        if counts.total() + sum(bool(self.blank(tensor)) for tensor in tensors) < len(tensors):
            tied |= self._feeds_others
        return [origin if origin and origin.draw not in tied else None for origin in origins]

    def are_related(self, tensors: list[Any]) -> list[bool]:
        """Whether each shares its random numbers with another, as labels do with their scores."""
        origins = [self.origin(tensor) for tensor in tensors]
        counts = Counter(origin.draw for origin in origins if origin)
        computed = [bool(origin and origin.reshaped) for origin in origins]
        feeding = [bool(o and _if_plain(o) and o.draw in self._feeds_others) for o in origins]
        mixed = any(computed) and any(feeding)
        return [
            bool(origin and counts[origin.draw] > 1) or (mixed and (is_computed or feeds))
            for origin, is_computed, feeds in zip(origins, computed, feeding, strict=True)
        ]

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = self._run(operator, args, kwargs)
        outputs = tensors_in(result)
        # Other ways to a large tensor begin with a view, or with memory that is not yet touched.
        if any(output.numel() > self._largest for output in outputs):
            raise TooLarge
        if is_view(operator):
            return result
        operands = operands_of(operator, args, kwargs)
        for tensor in outputs + operands:
            self.dtypes.add(tensor.dtype)
            if storage_of(tensor) not in self._pins:
                self._pins[storage_of(tensor)] = StorageWeakRef(tensor.untyped_storage())
        self.read.update(map(storage_of, operands))
        if outputs:
            name = name_of(operator)
            self.written.update(map(storage_of, outputs))
            self.steps.append((outputs[0].numel(), _flops(name, args, outputs[0], operands)))
            self._note_blanks(name, operands, outputs)
            self._note_origin(self._origin_of(operator, args, kwargs, outputs[0]), outputs)
        return result

    def _run(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name_of(operator) in _FACTORIES:
            sizes = next((value for value in args if isinstance(value, list | tuple)), args)
            self._budget -= math.prod(sizes)
            if self._budget < 0:
                raise TooLarge
        return operator(*args, **kwargs)

    def _note_blanks(self, name: str, operands: list[Any], outputs: list[Any]) -> None:
        kind = self.blank(operands[0]) if name in COPIES else name.removeprefix("new_")
        for output in outputs:
            self._blanks.pop(storage_of(output), None)
            if kind in ("empty", "empty_like", "zeros", "zeros_like") and not _is_partial(output):
                self._blanks[storage_of(output)] = kind.removesuffix("_like")

    def _note_origin(self, origin: Origin | None, outputs: list[Any]) -> None:
        for output in outputs:
            before = self._origins.pop(storage_of(output), None)
            if _is_partial(output):
                mixed = [each for each in (before, origin) if each]
                self._feeds_others.update(each.draw for each in mixed)
                if mixed:
                    self._origins[storage_of(output)] = replace(mixed[0], reshaped=True)
            elif origin:
                self._origins[storage_of(output)] = origin

    def _origin_of(self, operator: Any, args: Any, kwargs: Any, output: Any) -> Origin | None:
        name = name_of(operator)
        sources = [
            (operand, origin)
            for operand in operands_of(operator, args, kwargs)
            if (origin := self.origin(operand))
        ]
        if torch.Tag.nondeterministic_seeded in operator.tags and _draws(operator, args, kwargs):
            self.random_operator = name
            made = _drawn(name.removesuffix("_like"), args, next(self._draws))
        elif sources:
            source, origin = max(sources, key=lambda pair: pair[0].numel())
            made = _derived(name, args, kwargs, source, origin)
            if not _keeps_each_value(source, output, origin):
                made = replace(made, reshaped=True)
        else:
            return None
        if not _if_plain(made):
            self._feeds_others.update(origin.draw for _, origin in sources)
        return made


def _if_plain(origin: Origin | None) -> Origin | None:
    return None if origin is None or origin.reshaped or origin.rescaled else origin


def _is_partial(tensor: Any) -> bool:
    return bool(tensor.numel() * tensor.element_size() < tensor.untyped_storage().nbytes())


def _keeps_each_value(source: Any, output: Any, origin: Origin) -> bool:
    """Broadcasting repeats values, and a cast to integers rounds them."""
    rounds = origin.kind != "integers" and not output.is_floating_point()
    expanded = any(
        size > 1 and stride == 0 for size, stride in zip(source.shape, source.stride(), strict=True)
    )
    return not rounds and not expanded and output.numel() <= source.numel()


def _derived(name: str, args: Any, kwargs: Any, source: Any, origin: Origin) -> Origin:
    if name in COPIES:
        return origin
    origin = replace(origin, packed=name in _JOINS_BITS)
    other = next((value for value in args[:2] if value is not source), None)
    name = name.rstrip("_")
    if name == "mul" and isinstance(other, torch.Tensor) and other.dim() == 0:
        return replace(origin, rescaled=True)
    if isinstance(other, int | float) and args[0] is source and not kwargs and other:
        lines = {"mul": (other, 0), "div": (1 / other, 0), "add": (1, other), "sub": (1, -other)}
        if name in lines:
            return origin.moved(*lines[name])
    return replace(origin, reshaped=True)


def _draws(operator: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Attention and recurrent operators are tagged as random, but are only with dropout."""
    names = [argument.name for argument in operator._schema.arguments]
    given = dict(zip(names, args, strict=False)) | kwargs
    if any(given.get(name) is False for name in ("train", "training")):
        return False
    return all(given.get(name, 0) > 0 for name in ("dropout_p", "dropout") if name in names)


def _drawn(name: str, args: Any, draw: int) -> Origin:
    numbers = [value for value in args if isinstance(value, int | float)]
    first, second, *_ = numbers + [0, 1][len(numbers) :]
    if name in ("rand", "uniform_"):
        return Origin("uniform", first, second, draw)
    if name in ("randn", "normal_"):
        return Origin("normal", first, second, draw)
    if name == "randint":
        return Origin("integers", numbers[0] if len(numbers) > 1 else 0, numbers[-1] - 1, draw)
    return Origin("uniform", 0, 1, draw, reshaped=True)


def _flops(name: str, args: Any, output: Any, operands: list[Any]) -> int:
    """What a plain kernel would do, with a thread for each output."""
    count: int = output.numel()
    if "pool" in name and "adaptive" not in name:
        window = list(args[1])
        if len(window) == 1:
            window *= 3 if "3d" in name else 2
        return 2 * count * int(math.prod(window))
    return 2 * multiplications(name, operands, output) or max([count, *map(torch.numel, operands)])
