"""Reads promises from the prose of a problem. The caller holds each against the site's cases."""

from __future__ import annotations

import ast
import html
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from kernvet.calling import read_text

_SPELLINGS = [
    (r"<sup>", "^"),
    (r"</?[a-z][^<>]*>", ""),
    (r"&[#\w]+;", None),
    (r"\\(?:text|mathrm|texttt)\{([^}]*)\}", r"\1"),
    (r"\\leq?\b|≤", "<="),
    (r"\\geq?\b|≥", ">="),
    (r"\\times\b|×", "*"),
    (r"\\[()]|[$`\\]", ""),
    (r"−", "-"),
    (r"(?<=\d),(?=\d{3}\b)", ""),
    (r"\b10\^\{?(\d+)\}?", r"1e\1"),
    (r"\s+", " "),
]

LARGE_POWER = 1 << 40  # its divisors are the powers of two

_NUMBER = r"-?\d+(?:\.\d+)?(?:e-?\d+)?"
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.USub, ast.Add, ast.Sub, ast.Mult, ast.Mod, ast.Load)
_OF_VALUES = r"\w\[|_\{|values|elements|entries|coordinates"


def read_page(path: Path) -> str:
    try:
        return read_text(path)
    except OSError:
        return ""


def plain(line: str) -> str:
    """A line of HTML, Markdown or LaTeX as ASCII arithmetic."""
    for pattern, text in _SPELLINGS:
        line = html.unescape(line) if text is None else re.sub(pattern, text, line)
    return line.strip().rstrip(".")


def _resolve(word: str, names: list[str]) -> str | None:
    similar = [name for name in names if name.lower() == word.lower().replace("_", "")]
    similar += [name for name in names if name.lower() == word.lower()]
    return word if word in names else next(iter(similar), None)


def mentioned(text: str, names: list[str]) -> list[str]:
    """In their order. A single letter must match in case: the article is not the matrix A."""
    words = [word for word in re.findall(r"[A-Za-z_]\w*", text) if len(word) > 1 or word in names]
    return list(dict.fromkeys(filter(None, (_resolve(word, names) for word in words))))


def _arithmetic(tree: ast.expr, names: list[str]) -> str | None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = _resolve(node.id, names) or ""
            if not node.id:
                return None
        elif isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
            node.value = int(node.value) if node.value == int(node.value) else node.value
        elif not isinstance(node, _ARITHMETIC):
            return None
    return ast.unparse(tree)


def _operands(text: str, names: list[str]) -> list[str]:
    """Those items of a list such as "M, N" that are arithmetic on `names`."""
    text = re.sub(r" \([A-Za-z].*", "", text.rpartition(":")[2]).strip(" ,")
    try:
        tree = ast.parse(re.sub(r"^min\((.*)\)$", r"\1", text), mode="eval").body
    except (SyntaxError, ValueError):
        return []
    items = tree.elts if isinstance(tree, ast.Tuple) else [tree]
    return list(filter(None, (_arithmetic(item, names) for item in items)))


def comparisons(lines: list[str], names: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each link of chains such as "1 <= M, N <= 8192", with the smaller side first."""
    for clause in (part for line in lines for part in re.split(r";| and ", line)):
        parts = re.split(r"(<=|>=|==|<|>)", clause)
        for index in range(1, len(parts), 2):
            sides = _operands(parts[index - 1], names), _operands(parts[index + 1], names)
            for left, right in itertools.product(*sides):
                if parts[index].startswith(">"):
                    yield right, parts[index].replace(">", "<"), left
                else:
                    yield left, parts[index], right


def worded_conditions(lines: list[str], names: list[str]) -> Iterator[str]:
    """What words such as "odd" might say of the scalars near them."""
    for clause in (part for line in lines for part in line.split(";")):
        named = mentioned(clause, names)
        pairs = list(itertools.permutations(named, 2))
        if re.search(r"\bodd\b", clause):
            yield from (f"{name} % 2 == 1" for name in named or names)
        if re.search(r"\beven\b", clause):
            yield from (f"{name} % 2 == 0" for name in named)
        if re.search(r"power.of.(2|two)", clause):
            yield from (f"{LARGE_POWER} % {name} == 0" for name in named)
        if re.search(r"divisible by|multiple of", clause):
            yield from (f"{left} % {right} == 0" for left, right in pairs)
        for divisor in re.findall(r"(?:divisible by|multiple of) (\d+)", clause):
            yield from (f"{name} % {divisor} == 0" for name in named)
        if "smaller than" in clause:
            yield from (f"{left} < {right}" for left, right in pairs)


def choices(lines: list[str], name: str) -> list[int]:
    for line in lines:
        if found := re.match(rf"{name} (?:∈|in) \{{([\d, ]+)\}}", line):
            return [int(number) for number in re.findall(r"\d+", found[1])]
    return []


def value_ranges(lines: list[str]) -> Iterator[tuple[str, float, float, bool]]:
    """Of ranges that may be a buffer's: the subject, the ends, and whether the top is left out."""
    for line in lines:
        if found := re.search(rf"({_NUMBER}) <=? ([^<]+) (<=?) ({_NUMBER})\b", line):
            subject, low, high, is_open = found[2], found[1], found[4], found[3] == "<"
        elif found := re.search(rf"(?:in|range|from) ?\[({_NUMBER}), ?({_NUMBER})([\])])", line):
            subject, low, high, is_open = line[: found.start()], found[1], found[2], found[3] == ")"
        else:
            continue
        if re.search(_OF_VALUES, subject, re.IGNORECASE):
            yield subject, float(low), float(high), is_open


def signs(lines: list[str], name: str) -> Iterator[str]:
    """Which of "positive", "negative" and "non-negative" are said of a buffer."""
    for line in lines:
        found = re.search(r"(.*)\b(?:are|be|is) (positive|negative|non-negative)", line)
        if found and mentioned(found[1], [name, name.rpartition("_")[2]]):
            yield found[2]
