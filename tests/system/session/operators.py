"""What PyTorch's operators do only in a session: work in the pool, and draw as a GPU does."""

import contextlib
import math
import warnings

import kernels
import torch

LARGE = 1 << 18  # as many floats are pooled


def shared_bytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("RssShmem"))


def check_results_take_no_second_copy_and_memory_is_used_again():
    before = shared_bytes()
    for _ in range(4):
        x = torch.ones(16 * LARGE, device="cuda")
        assert (x + 1).sum() == 32 * LARGE
        del x
    assert 2 <= (shared_bytes() - before) / (64 * LARGE) < 2.5, shared_bytes() - before


def check_memory_that_is_used_again_is_poisoned():
    def fresh():
        torch.ones(LARGE, device="cuda")
        return torch.empty(LARGE, device="cuda")

    assert fresh().isnan().all()
    for part in (slice(0, 10), slice(0, None, 2)):
        for write in (lambda view: view.fill_(3), lambda view: view.copy_(torch.tensor(3.0))):
            x, expected = fresh(), torch.full([LARGE], math.nan)
            write(x[part])
            expected[part] = 3
            torch.testing.assert_close(x.cpu(), expected, equal_nan=True)
    x = fresh()
    assert torch.neg(x, out=x).isnan().all()
    x, ones = fresh(), torch.ones(LARGE, device="cuda")
    for out in (x, ones):
        with contextlib.suppress(RuntimeError):
            out.uniform_(1, 0)
            raise AssertionError("an empty range is refused")
    assert x.isnan().all() and ones.eq(1).all()
    x = fresh()
    whole = x.view(-1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an output that is resized
        torch.neg(ones[:10], out=x)
    assert whole[:10].eq(-1).all() and whole[10:].isnan().all()


def check_operators_match_the_cpu():
    def compute(x):
        kept, grown = x + 1, x.new_empty(LARGE).resize_(0)
        x[:, ::2].mul_(kept.t()[:, 1::2])
        torch.cat([x, kept], out=grown)
        return (
            x,
            kept,
            grown,
            *x.sort(dim=0, stable=True),
            x.t().half(),
            x.clone().resize_(3, LARGE)[0],
        )

    x = torch.randn(512, 512)
    for found, expected in zip(compute(x.cuda()), compute(x), strict=True):
        assert found.is_cuda and torch.equal(found.cpu(), expected)


def check_seeds_give_a_gpus_numbers():
    """The expected ones are those that many public notebooks print for this seed."""

    def is_near(found, expected):
        return (found.cpu() - torch.tensor(expected)).abs().max() < 6e-5

    torch.manual_seed(0)
    on_cpu = torch.get_rng_state()
    assert is_near(torch.rand(10, device="cuda")[:4], [0.3990, 0.5167, 0.0249, 0.9401])
    assert is_near(torch.rand(10, device="cuda")[:4], [0.9722, 0.7910, 0.4690, 0.3300])
    torch.cuda.manual_seed(0)
    normal = torch.randn(8, 8, device="cuda")
    assert is_near(normal[1], [-1.0745, -0.3631, -1.6711, 2.2655, 0.3117, -0.1842, 1.2866, 1.1820])
    torch.cuda.manual_seed(0)
    assert torch.equal(torch.randn(8, 8, device="cuda", dtype=torch.bfloat16), normal.bfloat16())
    torch.randperm(9, device="cuda")
    assert torch.equal(on_cpu, torch.get_rng_state())


def check_distributions():
    many = torch.empty(8 * LARGE + 5, device="cuda")
    ranks = torch.linspace(0, 1, len(many))
    shares = torch.special.ndtr((many.normal_(3, 2).cpu().sort().values - 3) / 2)
    assert (shares - ranks).abs().max() < 0.002
    assert (many.uniform_(2, 3).cpu().sort().values - 2 - ranks).abs().max() < 0.002
    assert torch.rand(9999, device="cuda", dtype=torch.bfloat16).max() < 1
    assert torch.randint(-2, 3, [999], device="cuda").unique().tolist() == [-2, -1, 0, 1, 2]


def check_a_state_repeats_every_kind_of_draw():
    def draw():
        ones = torch.ones(99, device="cuda")
        return torch.stack([torch.randn_like(ones), torch.dropout(ones, 0.5, True)])

    state = torch.cuda.get_rng_state()
    first, second = draw(), draw()
    torch.cuda.set_rng_state(state)
    assert torch.equal(draw(), first) and (first != second).any(1).all()
    own = [torch.Generator("cuda").manual_seed(1) for _ in range(2)]
    assert torch.equal(*(torch.randn(9, device="cuda", generator=each) for each in own))


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
print("all checks hold", flush=True)
# A result that became an allocation where it lay has exact bounds too.
x = torch.ones(LARGE, device="cuda")
kernels._twice[(LARGE // 128 + 1,)](x, x + 1, LARGE + 1, LARGE, 128)
