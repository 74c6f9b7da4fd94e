"""From example inputs to a problem's axes, and to expressions that draw inputs like them."""

import base64
import json
import keyword
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from kernvet.api import WrongCall

# An axis with its size, or an input with a word for each of its sizes.
AxesOption = Mapping[str, int | str | Sequence[str | int]]

# An input of integers, with the axis that it counts along, or with its least and greatest value.
WithinOption = Mapping[str, str | tuple[str | int, str | int]]

# Labels are taken to count along an axis unless their greatest would so seldom be this small.
LEAST_CHANCE = 1e-3

LARGEST_CONSTANT = 1 << 20


def is_tensor(value: object) -> bool:
    return hasattr(value, "is_floating_point") and hasattr(value, "stride")


def is_name(word: object) -> bool:
    return isinstance(word, str) and word.isidentifier() and not keyword.iskeyword(word)


def _fixed(size: int) -> str:
    """A bare number would be tried as an axis."""
    return f"int({size})" if size > 1 else str(size)


def _sizes_of(example: Any) -> list[int]:
    if is_tensor(example):
        return list(example.shape)
    return [example] if type(example) is int else []


class Axes:
    """Gives each size of each input an expression. Equal sizes are one axis unless named apart."""

    def __init__(self, inputs: dict[str, Any], given: AxesOption, fixed: set[int]) -> None:
        self.sizes = {name: size for name, size in given.items() if isinstance(size, int)}
        self._fixed = fixed
        self._inputs = inputs
        listed = {k: self._words(k, v) for k, v in given.items() if not isinstance(v, int)}
        for name, words in listed.items():
            for word, size in zip(words, _sizes_of(inputs[name]), strict=True):
                if is_name(word):
                    self.sizes.setdefault(word, size)
        self.of = {name: self._checked(name, words) for name, words in listed.items()}
        for name, example in inputs.items():
            if is_tensor(example) and name not in listed:
                self.of[name] = [self._axis_for(size, name) for size in example.shape]
        for name in self.sizes:
            if not is_name(name):
                raise WrongCall(f"an axis cannot be named {name!r}")

    def _words(self, name: str, words: str | Sequence[str | int]) -> list[str]:
        if name not in self._inputs:
            raise WrongCall(f"axes= names {name}, but the inputs are {', '.join(self._inputs)}")
        listed = re.findall(r"[^\s,]+", words) if isinstance(words, str) else list(map(str, words))
        sizes = _sizes_of(self._inputs[name])
        if len(listed) != len(sizes):
            raise WrongCall(f"axes= gives {name} {len(listed)} sizes, but it has {sizes}")
        return listed

    def _checked(self, name: str, words: list[str]) -> list[str]:
        for word, size in zip(words, _sizes_of(self._inputs[name]), strict=True):
            if self.value_of(word) != size:
                raise WrongCall(f"{word} is {self.value_of(word)}, but {name} has {size} there")
        return [_fixed(int(word)) if word.isdigit() else word for word in words]

    def value_of(self, expression: str) -> int:
        try:
            return int(eval(expression, {"__builtins__": {"int": int}}, dict(self.sizes)))
        except (NameError, SyntaxError, TypeError, ArithmeticError) as error:
            axes = ", ".join(self.sizes)
            raise WrongCall(f"{expression!r} is no expression of the axes ({axes})") from error

    def named(self, size: int) -> list[str]:
        return [name for name, each in self.sizes.items() if each == size]

    def _axis_for(self, size: int, user: str) -> str:
        names = self.named(size)
        if size <= 1 or (size in self._fixed and not names):
            return _fixed(size)
        if len(names) > 1:
            raise WrongCall(f"a size of {user} may be {' or '.join(names)}; name it in axes=")
        if not names:
            names = [f"size{len(self.sizes)}"]
            self.sizes[names[0]] = size
        return names[0]

    def counted_by(self, labels: Any, own: list[str]) -> str | None:
        """The least size that these could be drawn below, if they fill it. Their own comes last."""
        highest, count = int(labels.max()), labels.numel()
        extents = {word: self.value_of(word) for words in self.of.values() for word in words}
        likely = [
            (word in own, size, word)
            for word, size in extents.items()
            if size > max(highest, 2) and ((highest + 1) / size) ** count >= LEAST_CHANCE
        ]
        return min(likely)[2] if likely else None


def _tuple(words: Sequence[object]) -> str:
    return f"({''.join(f'{word}, ' for word in words)})"


def _draw_floats(example: Any, shape: str) -> str:
    values = example.detach().cpu().double()
    if not values.isfinite().all():
        raise WrongCall("example inputs and parameters must be finite")
    low, high = float(values.min()), float(values.max())
    if low == high:
        return f"torch.randn({shape})"
    if low >= 0:
        return f"(torch.rand({shape}) * {high - low!r} + {low!r})"
    return f"(torch.randn({shape}) * {float(values.std())!r} + {float(values.mean())!r})"


def _typed(drawn: str, example: Any, common: Any) -> str:
    """Floats of the `common` type are drawn as f32, and --dtype says what they are."""
    is_plain = example.dtype == common or str(example.dtype) == "torch.float32"
    return drawn if is_plain else f"{drawn}.to({example.dtype})"


def draw_parameter(parameter: Any, common: Any) -> str:
    if not parameter.is_floating_point():
        return f"torch.nn.Parameter({write_constant(parameter)}, False)"
    drawn = _draw_floats(parameter, _tuple([_fixed(size) for size in parameter.shape]))
    return f"torch.nn.Parameter({_typed(drawn, parameter, common)}, {parameter.requires_grad})"


def write_constant(tensor: Any) -> str:
    if tensor.numel() > LARGEST_CONSTANT:
        raise WrongCall(f"a module has a buffer of {tensor.numel()} elements; use a smaller one")
    text = base64.b64encode(json.dumps(tensor.tolist()).encode()).decode()
    return f"torch.tensor(kernvet_restoring.numbers({text!r}), dtype={tensor.dtype})"


class Examples:
    def __init__(self, inputs: dict[str, Any], axes: Axes, within: WithinOption, common: Any):
        self._inputs = inputs
        self._axes = axes
        self._within = within
        self._common = common
        for name in within:
            if not is_tensor(inputs.get(name)) or inputs[name].is_floating_point():
                raise WrongCall(f"within= names {name}, which is no input of integers")

    def draw(self, name: str) -> str:
        example = self._inputs[name]
        if not is_tensor(example):
            return self._axes.of[name][0] if name in self._axes.of else _write_plain(name, example)
        if example.numel() == 0:
            raise WrongCall(f"the example for {name} is empty")
        drawn = _in_layout(example, self._axes.of[name], lambda shape: self._values(name, shape))
        return f"{drawn}.requires_grad_()" if example.requires_grad else drawn

    def _values(self, name: str, shape: str) -> str:
        example = self._inputs[name]
        if example.is_floating_point():
            return _typed(_draw_floats(example, shape), example, self._common)
        if str(example.dtype) == "torch.bool":
            return f"(torch.rand({shape}) < 0.5)"
        return self._integers(name, shape)

    def _integers(self, name: str, shape: str) -> str:
        """One negative value far from the others marks the labels that are to be ignored."""
        example = self._inputs[name].cpu()
        negatives = example[example < 0].unique().tolist()
        labels = example[example >= 0]
        low, high = str(int(example.min())), str(int(example.max()))
        counted = None
        if name in self._within:
            low, high = self._stated_range(name)
        elif len(negatives) <= 1 and labels.numel():
            counted = self._axes.counted_by(labels, self._axes.of[name])
            low, high = ("0", f"{counted} - 1") if counted else (low, high)
        drawn = f"torch.randint({low}, {high} + 1, {shape}, dtype={example.dtype})"
        if len(negatives) != 1 or negatives[0] >= self._axes.value_of(low):
            return drawn
        # The first label stays, since a mean over none is no number.
        others = f"(torch.arange(torch.Size({shape}).numel()) > 0).view({shape})"
        share = 1 - labels.numel() / example.numel()
        return f"{drawn}.masked_fill((torch.rand({shape}) < {share!r}) & {others}, {negatives[0]})"

    def _stated_range(self, name: str) -> tuple[str, str]:
        stated = self._within[name]
        low, high = ("0", f"({stated}) - 1") if isinstance(stated, str) else map(str, stated)
        if self._axes.value_of(low) > self._axes.value_of(high):
            raise WrongCall(f"within= gives {name} an empty range")
        return low, f"({high})"


def _in_layout(example: Any, extents: list[str], draw: Callable[[str], str]) -> str:
    """With its dimensions in the same order in memory, since a reference may rely on that."""
    steps = [step for size, step in zip(example.shape, example.stride(), strict=True) if size > 1]
    steps = [step for step in steps if step]
    if steps == sorted(steps, reverse=True):
        return draw(_tuple(extents))
    order = sorted(range(example.dim()), key=lambda dimension: -example.stride(dimension))
    back = [order.index(dimension) for dimension in range(example.dim())]
    return f"{draw(_tuple([extents[dimension] for dimension in order]))}.permute({back})"


def layouts_of(examples: Iterable[Any]) -> dict[int, tuple[list[int], list[int], int]]:
    """The sizes, strides and offset of each example that is a view, by its place."""
    return {
        place: (list(each.shape), list(each.stride()), each.storage_offset())
        for place, each in enumerate(examples)
        if is_tensor(each) and (each.storage_offset() or not each.is_contiguous())
    }


def _write_plain(name: str, example: object) -> str:
    if isinstance(example, float):
        return f"float({str(example)!r})"  # it may be infinite
    parts = example if isinstance(example, tuple | list) else [example]
    plain = bool | int | float | str | None
    if all(isinstance(part, plain) or type(part).__name__ == "dtype" for part in parts):
        return repr(example)
    raise WrongCall(f"the example for {name} is a {type(example).__name__}, not a tensor or number")
