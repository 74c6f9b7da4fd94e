"""Small changes to a CUDA source, found from its tokens, in an order that never varies.

The source must be formatted as the catalogue is: a binary operator has a space on both sides, which
tells it from a pointer's star, a sign and a template's bracket.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from runs import digest

TOKEN = re.compile(
    r"""(?P<skipped>\s+|//[^\n]*|/\*.*?\*/|\#[^\n]*|"(?:\\.|[^"\\])*")
    |(?P<number>0x[0-9a-f]+u?|\d+\.\d*(?:e-?\d+)?f?|\d+u?)
    |(?P<name>\w+)
    |(?P<mark><<<|>>>|<<|>>|&&|\|\||\+\+|--|[-+*/%&|^<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)

OPERATORS = {
    "+": ["-"],
    "-": ["+"],
    "*": ["+"],
    "/": ["*"],
    "%": ["/"],
    "&": ["|"],
    "|": ["&"],
    "^": ["|"],
    ">>": ["<<"],
    "&&": ["||"],
    "||": ["&&"],
    "+=": ["-=", "="],
    "*=": ["+=", "="],
    "/=": ["-="],
    "&=": ["^="],
}
FUNCTIONS = {
    "min": "max",
    "max": "min",
    "fmaxf": "fminf",
    "rsqrtf": "sqrtf",
    "__expf": "exp2f",
    "logf": "log2f",
    "atomicAdd": "atomicExch",
    "__shfl_xor_sync": "__shfl_down_sync",
    "__shfl_down_sync": "__shfl_up_sync",
    "__shfl_up_sync": "__shfl_down_sync",
}
COMPARISONS = {
    "<": ["<=", "+ 1 <"],
    "<=": ["<", "- 1 <="],
    ">": [">=", "<"],
    ">=": [">", "+ 1 >="],
    "==": ["!=", ">="],
    "!=": ["=="],
}
MEMBERS = {"x": "y", "y": "x", "z": "y", "w": "z"}
CLOSERS = {"(": ")", "[": "]", "{": "}"}

# Inline PTX, since the headers of these types would double the time to compile.
NARROWERS = {
    "through_f16": "cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h;",
    "through_bf16": "cvt.rn.bf16.f32 h, %0; mov.b32 %0, {0, h};",
}

NARROW_STORES = {"__float2half": 2**-11, "__float2bfloat16": 2**-8}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class Edit(NamedTuple):
    first: int  # tokens, both included
    last: int
    replacement: str


@dataclass(frozen=True)
class Mutant:
    id: str
    problem: str
    kind: str
    in_host_code: bool
    change: str
    source: str


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [
            Token(str(match.lastgroup), match.group(), *match.span())
            for match in TOKEN.finditer(text)
            if match.lastgroup != "skipped"
        ]
        self.words = [token.text for token in self.tokens]
        self.entry = self.words.index("solve")

    def span(self, first: int, last: int) -> str:
        return self.text[self.tokens[first].start : self.tokens[last].end]

    def is_binary(self, at: int) -> bool:
        token = self.tokens[at]
        return self.text[token.start - 1].isspace() and self.text[token.end].isspace()

    def is_declared(self, at: int) -> bool:
        """Whether the name at `at` follows a type."""
        before = self.tokens[at - 1]
        return before.kind == "name" and before.text not in ("return", "else")

    def closer(self, at: int) -> int:
        """Where the bracket at `at` closes."""
        return self.find(at + 1, CLOSERS[self.words[at]])

    def find(self, at: int, *marks: str) -> int:
        """The first of these marks from `at` on that is not inside further brackets."""
        while self.words[at] not in marks:
            at = self.closer(at) + 1 if self.words[at] in CLOSERS else at + 1
        return at

    def subscripted(self, at: int) -> int:
        """The name that the token at `at` ends, going back over any subscripts."""
        while self.words[at] == "]":
            at = (
                next(i for i in range(at, 0, -1) if self.words[i] == "[" and self.closer(i) == at)
                - 1
            )
        return at

    def floats_before(self, at: int) -> list[str]:
        return re.findall(r"\bfloat (?:\*(?:__restrict__ )?)?(\w+)", self.span(0, at))


def operators(source: Source, at: int) -> Iterator[Edit]:
    word = source.words[at]
    if word in OPERATORS and source.is_binary(at):
        yield from (Edit(at, at, other) for other in OPERATORS[word])
    if word in FUNCTIONS:
        yield Edit(at, at, FUNCTIONS[word])


def bounds(source: Source, at: int) -> Iterator[Edit]:
    word = source.words[at]
    if word in COMPARISONS and source.is_binary(at):
        yield from (Edit(at, at, other) for other in COMPARISONS[word])
    if word == "if":
        yield Edit(at + 1, source.closer(at + 1), "(true)")


def indices(source: Source, at: int) -> Iterator[Edit]:
    word = source.words[at]
    if word == "[" and not source.is_declared(source.subscripted(at - 1)):
        end = source.closer(at)
        yield from (Edit(end, end, f" {step}]") for step in ("+ 1", "- 1"))
    if word in MEMBERS and source.words[at - 1] == ".":
        yield Edit(at, at, MEMBERS[word])
    if source.tokens[at].kind == "name" and not source.is_declared(at):
        sizes = re.findall(
            r"\bint (\w+)", source.span(source.entry, source.closer(source.entry + 1))
        )
        if word in sizes and len(sizes) > 1:
            yield Edit(at, at, sizes[sizes.index(word) - 1])


def constants(source: Source, at: int) -> Iterator[Edit]:
    word = source.words[at]
    if word in ("INFINITY", "FLT_MAX"):
        yield Edit(at, at, "0.0f")
    if source.tokens[at].kind != "number" or source.words[at - 2] == "__align__":
        return
    if "." in word:
        value = float(word.rstrip("f"))
        yield Edit(at, at, f"{value * 1.001:.9f}f" if value else "1.0f")
        return
    suffix = "u" if word.endswith("u") else ""
    number = int(word.rstrip("u"), 0)
    yield Edit(at, at, f"{number + 1}{suffix}")
    if number > 0:
        yield Edit(at, at, f"{number - 1}{suffix}")


def barriers(source: Source, at: int) -> Iterator[Edit]:
    if source.words[at] in ("__syncthreads", "__syncwarp"):
        yield Edit(at, source.find(at, ";"), ";")


def types(source: Source, at: int) -> Iterator[Edit]:
    if source.words[at] not in ("=", "+=", "*="):
        return
    name = source.subscripted(at - 1)
    end = source.find(at, ";", ")") - 1
    value = source.tokens[at + 1 : end + 1]
    # What is made of constants and threadIdx alone fits the narrow type by construction.
    names = {token.text for token in value if token.kind == "name" and not token.text.isupper()}
    if not names - {"threadIdx", "x", "y"} and "[" not in source.span(at, end):
        return
    if source.words[name - 1] == "int":
        yield from (Edit(name - 1, name - 1, narrow) for narrow in ("short", "unsigned char"))
    elif source.words[name] in source.floats_before(at) or source.words[name - 1] == ".":
        yield from (Edit(at + 1, end, f"{call}({source.span(at + 1, end)})") for call in NARROWERS)


def statements(source: Source, at: int) -> Iterator[Edit]:
    line_start = source.text.rfind("\n", 0, source.tokens[at].start) + 1
    indent = source.text[line_start : source.tokens[at].start]
    if source.words[at - 1] not in (";", "{", "}") or not indent.isspace():
        return
    if source.words[at] in ("if", "for", "while", "}", "__syncthreads", "__syncwarp"):
        return
    declares = source.tokens[at + 1].kind == "name" or source.words[at + 1] in ("<", "*")
    if declares or (source.words[at] == "return" and source.words[at + 1] != ";"):
        return
    end = source.find(at, ";", ")")
    if source.words[end] == ";":
        yield Edit(at, end, ";")


def narrow_results(source: Source, at: int) -> Iterator[Edit]:
    """Faults that are a few roundings large, in a value that is stored as f16 or bf16."""
    roundoff = NARROW_STORES.get(source.words[at])
    if not roundoff or source.tokens[at + 2].kind == "number":
        return
    end = source.closer(at + 1) - 1
    value = source.span(at + 2, end)
    for off in (3 * roundoff, 5 * roundoff):
        changes = (
            f"* {1 + off:.6f}f",
            f"* {1 - off:.6f}f",
            f"* (threadIdx.x % 2 ? {1 + 2 * off:.6f}f : {1 - 2 * off:.6f}f)",
            f"+ {off:.6f}f",
        )
        yield from (Edit(at + 2, end, f"{value} {change}") for change in changes)


KINDS: dict[str, Callable[[Source, int], Iterator[Edit]]] = {
    "operator": operators,
    "bound": bounds,
    "index": indices,
    "constant": constants,
    "barrier": barriers,
    "type": types,
    "statement": statements,
    "narrow": narrow_results,
}


def apply(problem: str, kind: str, source: Source, edit: Edit) -> Mutant:
    text = source.text
    start, end = source.tokens[edit.first].start, source.tokens[edit.last].end
    line_start, line_end = text.rfind("\n", 0, start) + 1, text.index("\n", end)
    before, after = text[line_start:start], text[end:line_end].split("//")[0]
    shown = " ".join(f"{before}[-{text[start:end]}-]{{+{edit.replacement}+}}{after}".split())
    # By the line's text and not its number, so that an id outlasts edits elsewhere.
    line_text = " ".join(f"{before}{text[start:end]}{after}".split())
    repeats = " ".join(text[:line_start].split()).count(line_text)
    helpers = "".join(
        f"__device__ float {name}(float v) "
        f'{{ asm("{{ .reg .b16 h; {code} }}" : "+f"(v)); return v; }} '
        for name, code in NARROWERS.items()
        if name in edit.replacement
    )
    line = text.count("\n", 0, start) + 1
    return Mutant(
        id=f"{problem}-{digest(problem, shown, repeats)[:8]}",
        problem=problem,
        kind=kind,
        in_host_code=edit.first > source.entry,
        change=f"{line}: {shown}",
        source=helpers + text[:start] + edit.replacement + text[end:],
    )


def mutants_of(problem: str, text: str, kind: str) -> list[Mutant]:
    """Shuffled, since an id is a hash."""
    source = Source(text)
    edits = (edit for at in range(len(source.tokens) - 1) for edit in KINDS[kind](source, at))
    return sorted((apply(problem, kind, source, edit) for edit in edits), key=lambda m: m.id)


def all_mutants(solutions: dict[str, str]) -> Iterator[Mutant]:
    """The few narrow ones come first. Then each round takes another kind from every problem."""
    for problem, text in sorted(solutions.items()):
        yield from mutants_of(problem, text, "narrow")
    kinds = [kind for kind in KINDS if kind != "narrow"]
    stocks = {
        (problem, kind): mutants_of(problem, text, kind)
        for problem, text in solutions.items()
        for kind in kinds
    }
    for turn in itertools.count():
        if not any(stocks.values()):
            return
        for place, problem in enumerate(sorted(solutions)):
            if stock := stocks[problem, kinds[(turn + place) % len(kinds)]]:
                yield stock.pop(0)
