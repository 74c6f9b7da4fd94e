"""Problems in KernelBench's format, for cases that call its code directly. Needs PyTorch."""

import re
import tempfile
import textwrap
import unittest
from pathlib import Path

import torch
from kernvet.calling import Call, Candidate
from kernvet.dtypes import THEIR_NAMES
from kernvet.formats import Request
from kernvet.formats.core.expressions import evaluate
from kernvet.formats.kernelbench.adapter import loader
from kernvet.formats.kernelbench.importer import translate
from kernvet.formats.kernelbench.reference import functions


def model_class(name, layers, forward, parameters="x"):
    return (
        f"class {name}(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        f"{textwrap.indent(textwrap.dedent(layers), ' ' * 8)}\n"
        f"    def forward(self, {parameters}):\n"
        f"{textwrap.indent(textwrap.dedent(forward), ' ' * 8)}\n"
    )


def module(sizes, inputs, forward, layers="", parameters="x"):
    return (
        f"import torch\nfrom torch import nn\n{sizes}\n"
        + model_class("Model", layers, forward, parameters)
        + f"def get_inputs():\n    return [{inputs}]\n"
    )


class Case(unittest.TestCase):
    def load(self, text, sizes=None, dtype=None, mode=None, shapes="any", sweep=None):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        path = self.folder / "7_Problem.py"
        path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
        if sweep:
            (self.folder / "shapes.py").write_text(f"SHAPES = {sweep}")
        self.document = translate(Request(path, self.folder, sizes or {}, dtype, mode, shapes))
        self.solve, self.generate, self.prepare = functions(str(self.folder / "shim")).values()
        return self.document

    def call(self, seed=0, **axes):
        """Random values in the buffers that the problem declares."""
        generator = torch.Generator().manual_seed(seed)
        values, roles = {"seed": seed}, {}
        for line in self.document["args"]:
            role, kind, name, extents = re.match(r"(\w+) (\w+) (\w+)\[(.*?)\]", line).groups()
            shape = [evaluate(extent, axes) for extent in extents.split(",")]
            numbers = torch.rand(shape, generator=generator) + 0.5
            values[name], roles[name] = numbers.to(getattr(torch, THEIR_NAMES[kind])), role
        return Call(axes, values, roles, "cpu")

    def candidate(self, text, call=None):
        path = self.folder / "candidate.py"
        path.write_text(text)
        return loader(str(self.folder / "public/shim"))(Candidate(path, "solve", call))

    def agrees(self, stage, **axes):
        """On two calls with other values, in the output and in all that is updated."""
        for seed in (1, 2):
            ours, theirs = self.call(seed, **axes), self.call(seed, **axes)
            pairs = [(self.solve.stage(ours)(), stage(theirs)())]
            pairs += [(ours.values[name], theirs.values[name]) for name in ours.roles]
            if not all(torch.allclose(left, right, atol=1e-5) for left, right in pairs):
                return False
        return True


LAYERS = "self.linear = nn.Linear(n, n)\nself.norm = nn.LayerNorm(n)"
LAYERED = module("m, n = 16, 8", "torch.rand(m, n)", "return self.norm(self.linear(x))", LAYERS)
