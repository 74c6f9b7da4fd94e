"""Problems of our own, in LeetGPU's and Tensara's formats."""

CHALLENGE = """
import ctypes
import torch
from core.challenge_base import ChallengeBase, OutTensor, RandTensor

FLOATS, INTS = ctypes.POINTER(ctypes.c_float), ctypes.POINTER(ctypes.c_int)
INT = (ctypes.c_int, "in")

class Challenge(ChallengeBase):
    name = "Ours"
    atol = rtol = {tolerance}

    def get_solve_signature(self):
        return {signature}

    def reference_impl(self, {parameters}):
        {reference}

    def case(self, {sizes}):
        return dict({case})

    def generate_example_test(self):
        return self.case(*{cases}[0])

    def generate_functional_test(self):
        return [self.case(*sizes) for sizes in {cases}[1:-1]]

    def generate_performance_test(self):
        return self.case(*{cases}[-1])
"""


def challenge(signature, reference, sizes, case, cases, constraints=(), tolerance=1e-5):
    kinds = {"in": '(FLOATS, "in")', "out": '(FLOATS, "out")', "index": '(INTS, "in")', "": "INT"}
    pairs = [item.strip().rpartition(" ") for item in signature.split(",")]
    text = CHALLENGE.format(
        signature="{" + ", ".join(f'"{name}": {kinds[kind]}' for kind, _, name in pairs) + "}",
        parameters=", ".join(name for _, _, name in pairs),
        reference=reference,
        sizes=sizes,
        case=case,
        cases=cases,
        tolerance=tolerance,
    )
    page = "<h2>Constraints</h2>" + "".join(f"<li>{line}</li>" for line in constraints)
    return {"challenge.py": text, "challenge.html": page}


DEFINITION = """
import torch
from problem import Problem

class ours(Problem):
    parameters = {parameters}

    def __init__(self):
        super().__init__(name="ours")

    def reference_solution(self, {inputs}):
        with torch.no_grad(), torch.autocast("cuda", enabled=False):
            return {reference}

    def random(self, *shape):
        generator = torch.Generator(device="cuda").manual_seed(Problem.get_seed("ours"))
        return torch.rand(shape, device="cuda", dtype=self.param_dtype(0), generator=generator)

    def generate_test_cases(self):
        return [dict(s=s, create_inputs=lambda s=s: [{create}]) for s in {cases}]

    def get_extra_params(self, case):
        s = case["s"]
        return [{extras}]
"""


def definition(signature, inputs, reference, create, extras, cases, notes=""):
    parameters = [
        {
            "name": item.split()[-1].lstrip("*"),
            "type": item.split()[-2],
            "pointer": "*" in item,
            "const": "const" in item,
        }
        for item in signature.split(",")
    ]
    return {"def.py": DEFINITION.format_map(locals()), "problem.md": notes}


PROBLEMS = {
    # The timed case would take 12 GB.
    "steps": challenge(
        "in x, out y, n, lag",
        "assert x.dtype == torch.float32 and x.is_cuda; "
        "y.copy_(x[lag - 1 :].float() - x[: n - lag + 1])",
        "n, lag",
        "x=RandTensor([n], -3, 3), y=OutTensor([n - lag + 1]), n=n, lag=lag",
        [(3, 2), (7, 3), (100, 9), (999, 2), (1_500_000_000, 16)],
        ["1 &le; <code>n</code> &le; 2,000,000,000", "-50.0 &le; x[i] &le; 50.0"],
    ),
    "lookup": challenge(
        "in table, index keys, out sums, size, n, group",
        "sums += table[keys.long()].view(-1, group).sum(1)",
        "size, n, group",
        "table=torch.randn(size).sort().values, keys=torch.randint(size, (n,), dtype=torch.int32), "
        "sums=torch.zeros(n // group), size=size, n=n, group=group",
        [(2, 6, 3), (5, 20, 4), (30, 70, 7), (41, 90, 2), (100, 4096, 8)],
        # The cases break the second promise, so it is not one.
        ["<code>size</code> &le; 10<sup>3</sup>", "<code>size</code> is an even number"],
    ),
    "irregular": challenge(
        "in x, out y, n",
        "y.copy_(x * 2)",
        "n",
        "x=torch.randn(2**n), y=torch.empty(2**n), n=n",
        [(5,), (2,), (3,), (10,)],
    ),
    "loose": challenge(
        "in a, out b, n",
        "b.copy_(a @ a)",
        "n",
        "a=torch.randn(n, n).tril(), b=torch.empty(n, n), n=n",
        [(2,), (9,), (4096,)],
        tolerance=1e-2,
    ),
    "groups": challenge(
        "in x, out y, n, groups",
        "y.copy_(torch.nn.functional.group_norm(x[None, :], groups)[0])",
        "n, groups",
        "x=torch.randn(n), y=torch.empty(n), n=n, groups=groups",
        [(4, 2), (9, 1), (21, 3), (600, 20)],
    ),
    "count": challenge(
        "index x, out y, n, key",
        "y[0] = (x == key).sum()",
        "n, key",
        "x=torch.randint(1, 9999, (n,), dtype=torch.int32), y=torch.empty(1), n=n, key=key",
        [(4, 2), (9, 1), (600, 20)],
        ["1 &le; x[i], key &le; 9,999"],
    ),
    "random": challenge(
        "in x, out y, n",
        "y.copy_(x + torch.rand(n))",
        "n",
        "x=torch.randn(n), y=torch.empty(n), n=n",
        [(2,), (9,), (50,)],
    ),
    # m and k are equal in every case, and the parameters are not in the order of the extents.
    "product": definition(
        "const float *a, const float *b, float *c, size_t k, size_t n, size_t m",
        "a, b",
        "a @ b",
        "self.random(s[0], s[2]), self.random(s[2], s[1])",
        "s[2], s[1], s[0]",
        [(4096, 1024, 4096), (8192, 512, 8192)],
    ),
    "pool": definition(
        "const float *x, int width, int step, int pad, float *y, size_t n",
        "x, width, step, pad",
        "torch.nn.functional.max_pool1d(x[None], width, step, pad)[0]",
        "(self.random(s[0]) > 0.5) * 2.0 - 1, *s[1:]",
        "s[0]",
        [(1000, 3, 1, 0), (2000, 5, 2, 2), (4000, 7, 3, 1)],
        "- `width` is odd",
    ),
    "best": definition(
        "const float *x, int *places, size_t n",
        "x",
        "x.topk(3).indices.int()",
        "self.random(s)",
        "s",
        [100, 2000],
    ),
    "sample": definition(
        "const float *x, int *middle, size_t n",
        "x",
        "torch.searchsorted(x.abs().cumsum(0), x.abs().sum(0, keepdim=True) / 2).int()",
        "self.random(s)",
        "s",
        [100, 2000],
    ),
    "peak": definition(
        "const float *x, int dim, float *y, const size_t *shape, size_t ndim",
        "x, dim",
        "x.amax(dim)",
        "self.random(*s[0]), s[1]",
        'torch.tensor(s[0], device="cuda"), len(s[0])',
        [((8, 12), 0), ((4, 9, 6), 2)],
    ),
}
