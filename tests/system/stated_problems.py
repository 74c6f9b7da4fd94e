"""Problems of our own in GPU MODE's and FlashInfer-Bench's formats."""

import array
import json
import textwrap

TASK_FILES = [
    {"name": "submission.py", "source": "@SUBMISSION@"},
    {"name": "task.py", "source": "task.py"},
    {"name": "reference.py", "source": "reference.py"},
]

POOLING = """
    def generate_input(rows, width, window, seed):
        generator = torch.Generator(device="cuda")
        generator.manual_seed(seed)
        x = torch.rand(rows, width, device="cuda", generator=generator) * 4 - 1
        return x, torch.empty(rows, width // window, device="cuda"), {"window": window}

    def ref_kernel(data):
        x, y, config = data
        y[...] = x.float().reshape(len(x), -1, config["window"]).sum(-1)
        return y
"""
POOLING_CASES = [
    {"rows": 3, "width": 16, "window": 2, "seed": 1},
    {"rows": 8, "width": 24, "window": 4, "seed": 2},
    {"rows": 16, "width": 64, "window": 4, "seed": 3},
]

BLOCK_SCALED = """
from problem import Problem

class ours(Problem):
    parameters = {parameters}

    def __init__(self):
        super().__init__(name="{name}")

    def reference_solution(self):
        import torchao

    def generate_test_cases(self):
        return [dict(dims=(256, 64))]
"""

LINEAR = """
import torch
from core.challenge_base import ChallengeBase

def case(size, bias):
    return dict(x=torch.randn(size), layer=torch.nn.Linear(size, size, bias), y=torch.empty(size))

class Challenge(ChallengeBase):
    def get_solve_signature(self):
        return dict(x=(torch.Tensor, "in"), layer=(torch.nn.Module, "in"), y=(torch.Tensor, "out"))

    def reference_impl(self, x, layer, y):
        y.copy_(layer(x))

    def generate_performance_test(self):
        return case(3, True)

    def generate_functional_test(self):
        return [case(2, False)]

    generate_example_test = generate_functional_test
"""


def write_task(folder, reference, cases, **keys):
    folder.mkdir(exist_ok=True)
    (folder / "task.py").write_text("input_t = tuple\n")
    (folder / "reference.py").write_text("import torch, task\n" + textwrap.dedent(reference))
    task = {"files": TASK_FILES, "lang": "py", "tests": cases[:-1], "benchmarks": cases[-1:]}
    (folder / "task.yml").write_text(json.dumps(task | keys))
    return folder / "task.yml"


def tensor(dtype, *shape):
    return {"dtype": dtype, "shape": list(shape)}


# Each bag is the scaled sum of some rows of a table.
BAGS = {
    "name": "bags",
    "axes": {name: {"type": "var"} for name in ("bags", "bounds", "picks", "rows")}
    | {"width": {"type": "const", "value": 4}},
    "constraints": ["bounds == bags + 1", "picks == starts[-1].item()"],
    "inputs": {
        "table": tensor("float32", "rows", "width"),
        "starts": tensor("int32", "bounds"),
        "row_indices": tensor("int32", "picks"),
        "scale": {"dtype": "float32", "shape": None},
    },
    "outputs": {"sums": tensor("float32", "bags", "width")},
    "reference": """import torch
def run(table, starts, row_indices, scale):
    assert starts[-1] == len(row_indices) and starts.diff().min() > 0
    sums = torch.zeros(len(starts) - 1, 4, dtype=torch.float32, device=table.device)
    bags = torch.repeat_interleave(starts.diff().long())
    return sums.index_add_(0, bags, table[row_indices.long()].float()) * scale
""",
}
RECORDED = {"starts": [0, 1, 4, 6], "row_indices": [9, 2, 5, 0, 7, 3]}


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + 4 * len(values)]
        header[name] = {"dtype": "I32", "shape": [len(values)], "data_offsets": offsets}
        data += array.array("i", values).tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_bags(root, definition=BAGS):
    """In FlashInfer-Bench's layout."""
    for folder in ("definitions/gather", "workloads/gather", "blob"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    write_safetensors(root / "blob/one.safetensors", RECORDED)
    blob = {"type": "safetensors", "path": "./blob/one.safetensors"}
    workload = {
        "uuid": "first",
        "axes": {"bags": 3, "bounds": 4, "picks": 6, "rows": 10},
        "inputs": {name: blob | {"tensor_key": name} for name in RECORDED}
        | {"table": {"type": "random"}, "scale": {"type": "scalar", "value": 0.5}},
    }
    line = json.dumps({"definition": "bags", "workload": workload, "solution": None})
    (root / "workloads/gather/bags.jsonl").write_text(line + "\r\n")
    path = root / "definitions/gather/bags.json"
    path.write_text("\ufeff" + json.dumps(definition))
    return path


def write_sol(folder, definition, workloads):
    """In SOL-ExecBench's layout."""
    (folder / "definition.json").write_text(json.dumps({"name": "ours"} | definition))
    lines = [json.dumps({"uuid": str(i), "inputs": {}} | w) for i, w in enumerate(workloads)]
    (folder / "workload.jsonl").write_text("\n".join(lines))
    return folder


def write_solution(path, sources, **spec):
    files = [{"path": name, "content": textwrap.dedent(text)} for name, text in sources.items()]
    spec = {"language": "python", "entry_point": f"{files[0]['path']}::run"} | spec
    path.write_text(json.dumps({"name": path.stem, "spec": spec, "sources": files}))
    return path
