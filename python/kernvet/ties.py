"""Lets a PyTorch reference choose among equal values as the candidate did.

PyTorch promises no order among equals in `topk`, `sort` and their like, and rounding can make
nearly equal values that were computed change places. So the reference has many right answers. It is
run once to see its choices, and again with the candidate's wherever an output shows them and they
are as good. Choices that no output shows are made in the order that the judge asks for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.containers import tensors_in
from kernvet.dispatch import Observer, is_exact, name_of, storage_of

# Orders among equals, as the judge numbers them. Every later number is another random order.
AS_THEY_FALL, TO_FIRST, TO_LAST = range(3)

# Each returns the places of values along one dimension, after the values themselves if at all.
CHOOSERS = {
    *("topk", "sort", "max", "min", "argmax", "argmin", "kthvalue", "median", "nanmedian", "mode"),
}
# These also give a place for every output, but none that is tied to one rank.
SCANS = {"cummax", "cummin"}
POOLS = {"max_pool2d_with_indices": 2, "max_pool3d_with_indices": 3}

# How far below the best a computed value may be, in roundoffs of its size plus the row's.
ROUNDINGS, NARROW_ROUNDINGS = 256, 4
F32_ROUNDOFF = 2.0**-24
LEAST_MASK = 1e4  # larger values may stand for minus infinity, and say nothing of the others

UNSHOWN = -(2**62)  # in a proposal, a place that no output shows


@dataclass(frozen=True)
class Choice:
    """One call of an operator, with the dimension of its choice moved last."""

    name: str
    operand: Any
    places: Any
    unordered: bool
    restore: Callable[[Any], Any]  # gives rows of places or values the operator's own shape
    arrange: Callable[[Any], Any]  # and the other way round


def _named(operator: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    schema = operator._schema.arguments
    given = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
    return {argument.name: given.get(argument.name, argument.default_value) for argument in schema}


def _read_choice(name: str, named: dict[str, Any], places: Any) -> Choice:
    operand, dimension, shape = named["self"], named.get("dim"), places.shape
    if name in POOLS:
        dimension = operand.dim() - POOLS[name]
        operand = operand.flatten(dimension)
    elif dimension is None or operand.dim() == 0:
        operand, dimension = operand.flatten(), 0
    kept = list(operand.shape)
    kept[dimension] = -1

    def arrange(tensor: Any) -> Any:
        return tensor.reshape(kept).movedim(dimension, -1)

    def restore(rows: Any) -> Any:
        return rows.movedim(-1, dimension).reshape(shape).contiguous()

    unordered = name == "topk" and not named["sorted"]
    return Choice(
        name, operand.movedim(dimension, -1), arrange(places), unordered, restore, arrange
    )


def _in_window(name: str, named: dict[str, Any], places: Any) -> Any:
    """Whether each of a pool's places lies in the window of the output that it stands for."""
    count = POOLS[name]

    def each(key: str) -> list[int]:
        return (list(named[key] or named["kernel_size"]) * count)[:count]

    inside = torch.ones_like(places, dtype=torch.bool)
    settings = zip(
        each("kernel_size"), each("stride"), each("padding"), each("dilation"), strict=True
    )
    for back, (size, stride, padding, dilation) in enumerate(reversed(list(settings))):
        extent = named["self"].shape[-1 - back]
        outputs = torch.arange(places.shape[-1 - back]).view(-1, *[1] * back)
        offset = places % extent - (outputs * stride - padding)
        inside &= (offset >= 0) & (offset < size * dilation) & (offset % dilation == 0)
        places = places // extent
    return inside


def _completed(rows: Any, own: Any, length: int) -> Any:
    """The places that are shown, then those of the reference's own that are not among them."""
    count = own.shape[-1]
    steps = torch.arange(count).expand_as(own)
    ranks = own.new_full((*own.shape[:-1], length + 1), 2 * count).scatter(-1, own, count + steps)
    ranks = ranks.scatter(-1, torch.where((rows >= 0) & (rows < length), rows, length), steps)
    return ranks[..., :length].argsort(-1)[..., :count]


def _adopt(choice: Choice, named: dict[str, Any], proposal: Any, slack: float) -> Any:
    """The proposed places in each row where they are as good as the reference's own."""
    operand, length = choice.operand, choice.operand.shape[-1]
    rows = choice.arrange(proposal)
    if choice.name in CHOOSERS and (rows == UNSHOWN).any():
        rows = _completed(rows, choice.places, length)
    good = (rows >= 0) & (rows < length)
    rows = rows.clamp(0, length - 1)
    theirs, own = operand.gather(-1, rows), operand.gather(-1, choice.places)
    if choice.unordered:
        theirs, own = theirs.sort().values, own.sort().values
    same = (theirs == own) | ((theirs != theirs) & (own != own))
    if slack and operand.is_floating_point():
        sizes = operand.abs()
        usual = torch.where(sizes < LEAST_MASK, sizes, torch.nan).nanmean(-1, keepdim=True)
        reach = slack * (own.abs() + usual.nan_to_num(0))
        same |= ((theirs - own).abs() <= reach) & own.isfinite()
    good &= same
    if choice.name in SCANS:
        good &= rows <= torch.arange(length)
    elif choice.name in POOLS:
        good &= choice.arrange(_in_window(choice.name, named, choice.restore(rows)))
    else:
        distinct = (rows.sort().values.diff() != 0).all(-1, keepdim=True)
        good = good.all(-1, keepdim=True) & distinct
    return torch.where(good, rows, choice.places)


def _reorder(choice: Choice, order: int) -> Any:
    """Places of the same values, with equals taken in another order."""
    length = choice.operand.shape[-1]
    if order == AS_THEY_FALL or choice.name not in CHOOSERS:
        return choice.places
    shuffle = torch.randperm(length, generator=torch.Generator().manual_seed(order))
    fixed = {TO_FIRST: torch.arange(length), TO_LAST: torch.arange(length).flip(0)}
    shuffle = fixed.get(order, shuffle)
    scores = choice.operand.double().nan_to_num(torch.inf, torch.inf, -torch.inf)
    rising, positions = scores[..., shuffle].sort(stable=True)
    wanted, ranks = scores.gather(-1, choice.places).sort(stable=True)
    # The n-th of several equal values that were chosen becomes the n-th in the new order.
    wanted = wanted.contiguous()
    repeat = torch.arange(wanted.shape[-1]) - torch.searchsorted(wanted, wanted)
    found = positions.gather(-1, torch.searchsorted(rising.contiguous(), wanted) + repeat)
    return torch.empty_like(choice.places).scatter(-1, ranks, shuffle[found])


class Chooser(Observer):
    """Runs a reference with `proposals` for its choices, which are numbered as they are made."""

    def __init__(self, proposals: dict[int, Any], order: int, slack: float) -> None:
        super().__init__()
        self._proposals, self._order, self._slack = proposals, order, slack
        self._computed: dict[int, Any] = {}  # keeps each alive, so that no address is used twice
        self.choices: list[Any] = []

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = operator(*args, **kwargs)
        name, outputs = name_of(operator), tensors_in(result)
        gives_places = len(outputs) == (1 if name.startswith("arg") else 2)
        if name in CHOOSERS | SCANS | POOLS.keys() and gives_places and outputs[-1].numel():
            self._choose(name, _named(operator, args, kwargs), outputs)
        elif not is_exact(operator) or any(map(self._is_computed, tensors_in(args))):
            self._computed |= {storage_of(output): output for output in outputs}
        return result

    def _is_computed(self, tensor: Any) -> bool:
        return tensor.is_floating_point() and storage_of(tensor) in self._computed

    def _choose(self, name: str, named: dict[str, Any], outputs: list[Any]) -> None:
        is_computed = self._is_computed(named["self"])
        if is_computed:
            self._computed[storage_of(outputs[0])] = outputs[0]
        elif named.get("stable") or name.startswith("arg"):
            return  # PyTorch promises the first of equals, and nothing was rounded
        choice = _read_choice(name, named, outputs[-1])
        proposal = self._proposals.get(len(self.choices))
        if proposal is None:
            places = _reorder(choice, self._order)
        else:
            places = _adopt(choice, named, proposal, self._slack * is_computed)
        outputs[-1].copy_(choice.restore(places))
        if len(outputs) == 2:
            outputs[0].copy_(choice.restore(choice.operand.gather(-1, places)))
        self.choices.append(outputs[-1].clone())


def _proposals(choices: list[Any], own: Any, answer: Any) -> Iterator[tuple[int, Any]]:
    """The candidate's version of each choice that an output shows, whole or its start."""
    for number, places in enumerate(choices):
        if own.numel() == places.numel():
            part: tuple[slice, ...] = ()
        elif own.dim() == places.dim():
            part = tuple(map(slice, own.shape))
        else:
            continue
        if torch.equal(places[part].flatten().double(), own.flatten().double()):
            proposal = torch.full_like(places, UNSHOWN)
            proposal[part] = answer.long().reshape(places[part].shape)
            yield number, proposal


def _slack(dtypes: list[Any]) -> float:
    floats = [torch.finfo(dtype).eps / 2 for dtype in dtypes if dtype.is_floating_point]
    roundoff = float(max(floats, default=F32_ROUNDOFF))
    return roundoff * (NARROW_ROUNDINGS if roundoff > F32_ROUNDOFF else ROUNDINGS)


def follow(
    evaluate: Callable[[Any], None], outputs: list[Any], order: int, dtypes: list[Any]
) -> bool:
    """Evaluates the reference into `outputs`, which hold the candidate's answer.

    `evaluate` runs it inside the context that it is given. Returns whether it makes any choice.
    """
    answers = [output.clone() for output in outputs]
    first = Chooser({}, AS_THEY_FALL, 0)
    evaluate(first)
    proposals: dict[int, Any] = {}
    # A float output may equal the places by chance, so an integer one has the last word.
    pairs = sorted(
        zip(outputs, answers, strict=True), key=lambda pair: not pair[0].is_floating_point()
    )
    for own, answer in pairs:
        proposals.update(_proposals(first.choices, own, answer))
    if first.choices:
        evaluate(Chooser(proposals, order, _slack(dtypes)))
    return bool(first.choices)
