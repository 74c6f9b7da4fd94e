"""Assertions for pytest and unittest."""

import os
from collections.abc import Callable
from typing import Any, Literal

from kernvet.api import verify
from kernvet.live.functions import Inputs, verify_function
from kernvet.result import Reach, Result

Code = str | os.PathLike[str] | Callable[..., Any]

ENOUGH = {"faster": ("faster",), "not-slower": ("faster", "equivalent")}


def assert_verified(
    problem: Code,
    candidate: Code,
    example_inputs: Inputs | None = None,
    *,
    require: Literal["faster", "not-slower"] | None = None,
    reach: Reach = "none",
    **options: Any,
) -> Result:
    """Takes two paths, or two functions and example inputs. Undecided fails too.

    Nothing is timed unless `require` asks for a speed. `reach` is the least way in which each
    stated shape must have been checked: "sampled" demands that values were compared there.
    """
    __tracebackhide__ = True
    options = {"no_time": require is None, "require": require, **options}
    if callable(problem) and callable(candidate) and example_inputs is not None:
        result = verify_function(problem, candidate, example_inputs, **options)
    elif callable(problem) or callable(candidate) or example_inputs is not None:
        raise TypeError("expected two paths, or two functions and example inputs")
    else:
        result = verify(problem, candidate, **options)
    speeds = filter(None, (result.speed, result.backward_speed))
    if not result.accepted or (require and any(s.decision not in ENOUGH[require] for s in speeds)):
        raise AssertionError(f"kernvet does not pass the candidate:\n{result.report}")
    if not result.reaches(reach):
        raise AssertionError(
            f"the stated shape's reach is {result.reach}, and not {reach}:\n{result.report}"
        )
    return result
