"""The folders of src/ show the architecture. These tests read the source, and need no build."""

import graphlib
import re
import unittest
from collections import defaultdict
from pathlib import Path

from support import ROOT

SOURCE = ROOT / "src"

# A layer may include only those before it.
LAYERS = [
    *("base", "tensor", "contract", "ptx", "problem", "source"),
    *("vgpu", "cudart", "run", "oracle", "judge", "tools"),
]
FEWEST_WORDS = 40

FILES = sorted(path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h"))
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)
OPENING_COMMENT = re.compile(r"/\*(.*?)\*/", re.DOTALL)


def name_of(path: Path) -> str:
    return str(path.relative_to(ROOT))


def layer_of(folder: Path) -> str:
    return folder.relative_to(SOURCE).parts[0]


def find_crossings() -> dict[tuple[Path, Path], list[str]]:
    """For each folder and each other folder that it includes from, the lines that do so."""
    crossings = defaultdict(list)
    for path in FILES:
        text = path.read_text()
        for found in INCLUDE.finditer(text):
            places = (folder / found[1] for folder in (path.parent, SOURCE))
            header = next((place.resolve() for place in places if place.is_file()), None)
            if header and header.is_relative_to(SOURCE) and header.parent != path.parent:
                line = text.count("\n", 0, found.start()) + 1
                crossings[path.parent, header.parent].append(f"{name_of(path)}:{line}: {found[0]}")
    return crossings


def opening_words(path: Path) -> int:
    comment = OPENING_COMMENT.match(path.read_text())
    return len(re.findall(r"\w\S*", comment[1])) if comment else 0


class Includes(unittest.TestCase):
    def test_the_top_folders_are_the_layers(self) -> None:
        self.assertEqual({layer_of(path) for path in FILES}, set(LAYERS))

    def test_no_layer_includes_a_later_one(self) -> None:
        backwards = [
            line
            for (folder, included), lines in find_crossings().items()
            if LAYERS.index(layer_of(included)) > LAYERS.index(layer_of(folder))
            for line in lines
        ]
        if backwards:
            self.fail("\n".join([f"these go against the order {', '.join(LAYERS)}:", *backwards]))

    def test_there_is_no_cycle_between_folders(self) -> None:
        crossings = find_crossings()
        report = []
        while cycle := self.find_cycle(crossings):
            # The step with the fewest includes is the likeliest to be the mistake.
            weakest = min(zip(cycle, cycle[1:], strict=False), key=lambda s: len(crossings[s]))
            report += [" includes ".join(map(name_of, cycle)) + ", which would end without:"]
            report += [f"    {line}" for line in crossings.pop(weakest)]
        if report:
            self.fail("\n".join(report))

    def find_cycle(self, crossings: dict[tuple[Path, Path], list[str]]) -> list[Path]:
        """Each folder of it includes the next, and the last is the first again."""
        order: graphlib.TopologicalSorter[Path] = graphlib.TopologicalSorter()
        for folder, included in crossings:
            order.add(included, folder)
        try:
            order.prepare()
        except graphlib.CycleError as error:
            return list(error.args[1])
        return []


class Folders(unittest.TestCase):
    def test_each_has_a_header_that_opens_with_a_paragraph(self) -> None:
        """In a folder that has no header, one of the C files does."""
        fronts = [p for p in FILES if p.suffix == ".h" or not any(p.parent.glob("*.h"))]
        explained = {path.parent for path in fronts if opening_words(path) >= FEWEST_WORDS}
        lacking = sorted(map(name_of, {path.parent for path in FILES} - explained))
        if lacking:
            self.fail(f"no header opens with {FEWEST_WORDS} words or more in {', '.join(lacking)}")

    def test_each_has_suites_for_make_check(self) -> None:
        lines = (ROOT / "tests" / "suites.txt").read_text().splitlines()
        rows = [line.split() for line in lines if line and not line.startswith("#")]
        folders = {name_of(path) for path in SOURCE.rglob("*") if any(path.glob("**/*.[ch]"))}
        covered = {folder for folder, *names in rows if names}
        self.assertEqual(folders - covered, set(), "these need a row in tests/suites.txt")
        suites = {path.stem for path in ROOT.glob("tests/*/test_*")}
        for folder, *names in rows:
            self.assertTrue((ROOT / folder).is_dir(), f"tests/suites.txt names {folder}")
            self.assertEqual({f"test_{name}" for name in names} - suites, set(), folder)
