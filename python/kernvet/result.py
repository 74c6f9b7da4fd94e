"""A verification's result, typed. docs/reference/results.md has the meaning of each field."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

# How a stated shape was checked, from the least to the most.
Reach = Literal["none", "paths", "sampled", "whole"]
REACHES: tuple[Reach, ...] = get_args(Reach)


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["pass", "fail", "warn", "skipped"]
    cases: int
    message: str
    kind: str | None = None  # of its failure or warning


@dataclass(frozen=True)
class Failure:
    check: str
    message: str
    axes: dict[str, int] | None
    file: str | None
    line: int | None
    kind: str | None = None  # such as "race"; None in a result from before there were kinds


@dataclass(frozen=True)
class Undecided:
    cause: Literal["unsupported", "library", "toolchain", "resources"]
    retryable: bool
    message: str


@dataclass(frozen=True)
class Speed:
    decision: Literal["faster", "equivalent", "slower", "inconclusive", "not_timed"]
    speedup: float | None
    interval: list[float] | None


@dataclass(frozen=True)
class StatedShape:
    axes: dict[str, int]
    how: Reach


def pick(kind: Any, fields: dict[str, Any] | None) -> Any:
    """One of the classes above from its JSON, which has more fields than it."""
    return fields and kind(**{name: fields.get(name) for name in kind.__dataclass_fields__})


@dataclass(frozen=True)
class Result:
    verdict: Literal["accepted", "rejected", "undecided"]
    seed: int
    checks: tuple[Check, ...]
    failure: Failure | None
    undecided: Undecided | None
    unchecked: tuple[str, ...]
    speed: Speed
    report: str = field(repr=False)  # as a terminal shows it
    json: dict[str, Any] = field(repr=False)
    stated_shapes: tuple[StatedShape, ...] = ()  # none in a result from before there were any

    @staticmethod
    def from_json(json: dict[str, Any], report: str = "") -> "Result":
        """Also reads a line of `kernvet batch`."""
        return Result(
            verdict=json["verdict"],
            seed=int(json["seed"]),
            checks=tuple(pick(Check, check) for check in json["checks"]),
            failure=pick(Failure, json["failure"]),
            undecided=pick(Undecided, json["undecided"]),
            unchecked=tuple(json["unchecked"]),
            speed=pick(Speed, json["speed"]),
            report=report,
            json=json,
            stated_shapes=tuple(pick(StatedShape, each) for each in json.get("stated_shapes", ())),
        )

    @property
    def accepted(self) -> bool:
        return self.verdict == "accepted"

    @property
    def backward_speed(self) -> Speed | None:
        """Of a forward and a backward pass together, if those were timed."""
        speed = pick(Speed, (self.json.get("backward") or {}).get("speed"))
        return speed if speed and speed.decision != "not_timed" else None

    @property
    def reach(self) -> Reach:
        """How the stated shape was checked; of several, the one that was checked least."""
        if self.stated_shapes:
            return min((shape.how for shape in self.stated_shapes), key=REACHES.index)
        ran = self.json.get("timed_shape_ran") and "timed_shape" not in self.unchecked
        return "whole" if ran else "none"

    def reaches(self, least: Reach) -> bool:
        if least not in REACHES:
            raise ValueError(f"reach cannot be {least!r}; it is one of {', '.join(REACHES)}")
        return REACHES.index(self.reach) >= REACHES.index(least)

    def __bool__(self) -> bool:
        """So that `assert kernvet.verify(...)` cannot pass on a rejection."""
        return self.accepted
