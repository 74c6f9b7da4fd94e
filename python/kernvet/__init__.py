"""Is a rewrite of a kernel right, does it do the work, and is it faster?

See docs/reference/python-api.md.

A session imports this before pytest starts, which would warn but for the word PYTEST_DONT_REWRITE.
"""

from kernvet.api import WrongCall, verify
from kernvet.live.functions import verify_function
from kernvet.result import Check, Failure, Result, Speed, StatedShape, Undecided
from kernvet.rewards import reward

__all__ = [
    "Check",
    "Failure",
    "Result",
    "Speed",
    "StatedShape",
    "Undecided",
    "WrongCall",
    "reward",
    "verify",
    "verify_function",
]
