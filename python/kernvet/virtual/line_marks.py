"""Adds #line directives to a source that a program made, so that a fault names the user's line.

A line that the user wrote word for word is found by the longest run of such lines that it is in.
One that formatting or replacing has changed is found by its likeness. Any other keeps its number in
the generated file, from which the judge quotes it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from kernvet.virtual.sources import line_name
from kernvet.virtual.written import Place, Tokens, tokens_of

# The share of their tokens that two lines have in common, if one is to have come from the other.
LIKE_BESIDE_NEIGHBOUR = 0.5
LIKE_ANYWHERE = 0.7
MOST_COMPARED = 32

# Among comments and literals, those that may span lines.
C_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\b(?:u8|[uUL])?R"([^\s()\\]*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'\\?.'""",
    re.DOTALL,
)
BRANCH = re.compile(r"\s*#\s*(el|endif)")

Found = list[int | None]  # for each line, the index of its place


def likeness(line: Tokens, place: Place) -> float:
    return SequenceMatcher(None, line, place.tokens, autojunk=False).ratio()


def find_verbatim(lines: Sequence[Tokens], places: Sequence[Place]) -> Found:
    equal = defaultdict(list)
    for index, place in enumerate(places):
        equal[place.tokens].append(index)
    runs: list[dict[int, int]] = [{}]  # by place, the length of the run that ends there
    for line in lines:
        runs.append({index: runs[-1].get(index - 1, 0) + 1 for index in equal.get(line, ())})
    for earlier, later in zip(runs[-2::-1], runs[:0:-1], strict=True):  # now of the whole run
        earlier.update({index - 1: later[index] for index in later if index - 1 in earlier})
    found: Found = []
    last = 0
    for run in runs[1:]:
        ranks = ((-length, index < last, index) for index, length in run.items())
        last = min(ranks)[2] if run else last
        found.append(last if run else None)
    return found


def find_beside(
    lines: Sequence[Tokens], places: Sequence[Place], found: Found, spare: set[int]
) -> None:
    """A changed line is likely to lie next to where its neighbour does."""
    for step in (1, -1):
        for at in range(len(lines))[::step][1:]:
            neighbour = found[at - step]
            if found[at] is not None or neighbour is None:
                continue
            index = neighbour + step
            least = LIKE_BESIDE_NEIGHBOUR if index in spare else LIKE_ANYWHERE
            is_wedged = step == 1 and found[at + 1 : at + 2] == [index + 1]
            if (
                is_wedged
                or 0 <= index < len(places)
                and likeness(lines[at], places[index]) >= least
            ):
                found[at] = index


def find_alike(
    lines: Sequence[Tokens], places: Sequence[Place], found: Found, spare: set[int]
) -> None:
    """Among the spare places, by way of a line's rarest tokens."""
    having = defaultdict(list)
    for index in sorted(spare):
        for token in set(places[index].tokens):
            having[token].append(index)
    for at in (at for at, index in enumerate(found) if index is None):
        lists = sorted(filter(None, map(having.get, dict.fromkeys(lines[at]))), key=len)
        near = {index for indices in lists[:2] for index in indices[:MOST_COMPARED]}
        ranks = sorted((likeness(lines[at], places[index]), index) for index in near)
        is_alone = len(ranks) == 1 or (len(ranks) > 1 and ranks[-1][0] > ranks[-2][0])
        if is_alone and ranks[-1][0] >= LIKE_ANYWHERE:
            found[at] = ranks[-1][1]


def find_places(text: Sequence[str], places: Sequence[Place]) -> dict[int, Place | None]:
    """By index, for the lines that have a word."""
    worded = {at: tokens for at, line in enumerate(text) if (tokens := tokens_of(line))}
    lines = list(worded.values())
    found = find_verbatim(lines, places)
    spare = set(range(len(places))).difference(found)  # no line has them word for word
    find_beside(lines, places, found, spare)
    find_alike(lines, places, found, spare)
    return {
        at: None if index is None else places[index]
        for at, index in zip(worded, found, strict=True)
    }


def closed_lines(text: str) -> set[int]:
    """The indices of those before which no directive can stand."""
    lines = text.split("\n")
    closed = {at + 1 for at, line in enumerate(lines) if line.rstrip().endswith("\\")}
    for literal in C_LITERAL.finditer(text):
        if breaks := literal[0].count("\n"):
            first = text.count("\n", 0, literal.start()) + 1
            closed.update(range(first, first + breaks))
    return closed


def marked(file: Path, opening: Sequence[str], text: str, places: Sequence[Place]) -> list[str]:
    """The lines of the generated file: our own opening, and then the user's text."""
    lines, result = text.split("\n"), list(opening)
    found, closed = find_places(lines, places), closed_lines(text)
    named: Path | None = file
    number = len(result) + 1
    for at, line in enumerate(lines):
        if at in found and at not in closed:
            place = found[at]
            if place and (place.file, place.number) != (named, number):
                named, number = place.file, place.number
                result.append(f"#line {number} {line_name(named)}")
            elif not place and named != file:
                named, number = file, len(result) + 2
                result.append(f"#line {number} {line_name(named)}")
        result.append(line)
        number += 1
        if BRANCH.match(line):  # a directive is lost in a branch that is skipped
            named = None
    return result
