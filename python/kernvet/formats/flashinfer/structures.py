"""Makes the inputs that the rules of indices.py and values.py describe."""

from __future__ import annotations

from typing import Any

import torch

from kernvet.formats.core.expressions import Sizes, evaluate


def _offsets(rows: int, total: int, filled: bool) -> Any:
    if filled:
        cuts = torch.randperm(total - 1)[: rows - 1] + 1
    else:
        cuts = torch.randint(0, total + 1, (rows - 1,))
    return torch.cat([torch.tensor([0]), cuts.sort().values, torch.tensor([total])])


def _offsets_inside(room: Any, total: int) -> Any:
    """Each row has from 1 element to as many as its room."""
    ends = (room - 1).cumsum(0)
    places = torch.randperm(int(ends[-1]))[: total - len(room)]
    lengths = 1 + torch.bucketize(places, ends, right=True).bincount(minlength=len(room))
    return torch.cat([torch.tensor([0]), lengths.cumsum(0)])


def _row_offsets(rule: dict[str, Any], drawn: Any, total: int, made: dict[str, Any]) -> Any:
    """The gate's own if they keep the rule. If not, others that change when the gate's do."""
    room = made["kv_indptr"].diff() * rule["page"] if rule.get("inside") else total
    lengths = drawn.diff()
    if (
        drawn[0] == 0
        and drawn[-1] == total
        and ((lengths >= rule["filled"]) & (lengths <= room)).all()
    ):
        return drawn
    torch.manual_seed(hash((torch.initial_seed(), *drawn.tolist())))
    if rule.get("inside"):
        return _offsets_inside(room, total)
    return _offsets(len(lengths), total, rule["filled"])


def _last_pages(count: int, page: int, made: dict[str, Any]) -> Any:
    least = torch.ones(count, dtype=torch.int64)
    if "qo_indptr" in made and "kv_indptr" in made:
        needed = (made["qo_indptr"].diff() - (made["kv_indptr"].diff() - 1) * page)[:count]
        least[: len(needed)] = needed.clamp(1, page)
    return least + torch.randint(0, page, (count,)) % (page - least + 1)


def _integers(rule: dict[str, Any], like: Any, axes: Sizes, made: dict[str, Any]) -> Any:
    if "last_page" in rule:
        return _last_pages(like.numel(), rule["last_page"], made)
    if "indices" in rule:
        pool = axes[rule["indices"]]
        return torch.randperm(pool)[: like.numel()] if rule["distinct"] else like
    return _row_offsets(rule, like.long(), evaluate(rule["offsets"], axes), made)


def _floats(rule: dict[str, Any], like: Any) -> Any:
    if rule["floats"] == "causal":
        lowest = torch.finfo(getattr(torch, rule["dtype"])).min
        return torch.full_like(like, lowest).triu(1)
    if rule["floats"] == "binary":
        return torch.randint(0, 2, like.shape)
    if rule["floats"] == "decay":
        return (-0.1 * torch.rand(like.shape)).cumsum(-1)
    return torch.randn(like.shape).softmax(-1)


def make(rules: dict[str, Any], tensors: dict[str, Any], axes: Sizes) -> dict[str, Any]:
    """New values for those of `tensors` that have a rule, from PyTorch's global generator."""
    made: dict[str, Any] = {}
    for name, rule in rules.items():
        like = tensors[name]
        made[name] = _floats(rule, like) if "floats" in rule else _integers(rule, like, axes, made)
    return made
