"""A reward for training models that write kernels."""

import math
from typing import Any

from kernvet.result import Reach, Result


def never_began(result: Result) -> bool:
    """The first check gets its case once the problem has loaded and its reference has run."""
    if "error" in result.json:  # unless the judge met a limit, which a candidate can bring about
        return not (result.undecided and result.undecided.cause == "resources")
    return bool(result.checks) and result.checks[0].cases == 0


def reward(
    result: Result | dict[str, Any],
    correct: float = 1.0,
    each_doubling: float = 1.0,
    *,
    reach: Reach = "none",
) -> float | None:
    """`correct` for an accepted kernel, and `each_doubling` for each doubling of proven speed.

    Speed counts only when the decision is `faster`, and from the low end of its interval, so noise
    earns nothing. An undecided verdict earns 0, since a candidate could choose one: by an unusual
    instruction, say. None is for a fault that is not the candidate's, such as the machine's or the
    problem's: judge again, or drop the sample.

    Every acceptance earns the same, however its stated shape was checked, since honest kernels
    such as long reductions get only `paths`. With `reach="sampled"`, one that had no values
    compared there earns 0.
    """
    if not isinstance(result, Result):
        result = Result.from_json(result)
    if result.undecided and (result.undecided.retryable or never_began(result)):
        return None
    if not result.reaches(reach) or not result.accepted:
        return 0.0
    interval = result.speed.interval if result.speed.decision == "faster" else None
    return correct + (each_doubling * max(0.0, math.log2(interval[0])) if interval else 0.0)
